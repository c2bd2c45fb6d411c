"""A table of a game's settings, from its fields and the docstring under each."""

import ast
import inspect
import itertools
import json
from collections.abc import Sequence

from pydantic.fields import FieldInfo

from repro import locations
from repro.games.registry import GAMES
from repro.settings import BareSettings, Settings
from repro.study.config import read_config

_NO_REAL_LIMIT = 1e6


def kind_of(game: str) -> type[BareSettings]:
    return Settings if game == "any" else GAMES[game].settings


def settings_table(game: str, names: Sequence[str]) -> str:
    kind, profile = kind_of(game), locations.bundled("configs") / f"{game}-compact.toml"
    meanings, compact = (
        _docstrings(kind),
        read_config(profile)[0].settings if profile.exists() else {},
    )
    rows = [["Setting", "Default", "`compact`", "Range", "Meaning"], ["---"] * 5]
    for name in names:
        field = kind.model_fields[name]
        own = compact.get(name, field.default)
        default, changed = (f"`{json.dumps(value)}`" for value in (field.default, own))
        rows.append(
            [
                f"`{name}`",
                default,
                changed * (own != field.default),
                _range(field),
                meanings.get(name, ""),
            ]
        )
    kept = [column for column in zip(*rows, strict=True) if any(column[2:])]
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*kept, strict=True))


def _range(field: FieldInfo) -> str:
    bounds = {
        name: getattr(rule, name)
        for rule in field.metadata
        for name in ("ge", "gt", "le", "lt")
        if hasattr(rule, name)
    }
    low, high = bounds.get("ge", bounds.get("gt")), bounds.get("le", bounds.get("lt"))
    if low is None or high is None or high >= _NO_REAL_LIMIT:
        return ""
    return f"{'over ' * ('gt' in bounds)}{low:,g} to {'under ' * ('lt' in bounds)}{high:,g}"


def _docstrings(kind: type[BareSettings]) -> dict[str, str]:
    """A field that a subclass declares again has only what it says there."""
    found = {}
    for own in (own for own in reversed(kind.__mro__) if issubclass(own, BareSettings)):
        (definition,) = ast.parse(inspect.getsource(own)).body
        assert isinstance(definition, ast.ClassDef)
        for field, after in itertools.pairwise([*definition.body, None]):
            match field, after:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
                case ast.AnnAssign(ast.Name(name)), _:
                    found[name] = ""
    return found
