"""Reads a study file, and refuses any key or value that could not be used."""

import difflib
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from repro import locations
from repro.errors import InputError, explain, naming
from repro.files import read_text
from repro.games.registry import GAMES
from repro.records.record import RESERVED_COLUMNS, Value
from repro.train import Game
from repro.train.settings import BareSettings
from repro.train.source import load_game

MAX_FILE_BYTES = 1_000_000

Profile = Literal["paper", "compact", "quick"]


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=100)
    game: str
    profile: Profile | None = None
    seeds: int = Field(default=1, ge=1)
    first_seed: int = Field(default=0, ge=0, le=2**31)
    settings: dict[str, Any] = {}
    axes: dict[str, list[Any]] = {}
    in_turn: dict[str, list[Any]] = {}  # each value is tried alone, beside the unchanged cell
    exclude: list[dict[str, Any]] = []
    earlier: list[dict[str, Any]] = []  # settings that past releases of a profile had otherwise

    @property
    def varied(self) -> list[str]:
        return [*self.axes, *self.in_turn]


def read_config(path: Path, overrides: Sequence[str] = ()) -> tuple[Config, type[Game]]:
    """`overrides` are KEY=VALUE. A list makes a setting an axis; one value narrows an axis."""
    try:
        data = tomllib.loads(read_text(path, MAX_FILE_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    changes = dict(map(_parse_override, overrides))
    own = {key: changes.pop(key) for key in Config.model_fields if key in changes}
    try:
        config = Config.model_validate(data | own)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error

    for key, value in changes.items():
        config.in_turn.pop(key, None)
        config.settings.pop(key, None)
        if isinstance(value, list) or key in config.axes:
            config.axes[key] = value if isinstance(value, list) else [value]
        else:
            config.settings[key] = value
    with naming(path):
        game = _game_of(config, Path() if "game" in own else path.parent)
        if problem := next(_problems(config, game), None):
            raise InputError(problem)
    return config, game


def shipped_studies(profile: str) -> list[Path]:
    if profile not in get_args(Profile):
        raise InputError(f"unknown profile {profile!r}: use {', '.join(get_args(Profile))}")
    return sorted(locations.bundled("configs").glob(f"*-{profile}.toml"), key=_main_study_first)


def profile_of(config: Config) -> Config:
    """The shipped study whose settings `config` starts from. A user's game has none."""
    if config.profile is None:
        return config.model_copy(update={"settings": {}, "earlier": []})
    folder = locations.bundled("configs")
    for stem in config.name, config.game:
        path = folder / f"{stem}-{config.profile}.toml"
        if path.exists() and (shipped := read_config(path)[0]).game == config.game:
            return shipped
    raise InputError(f"the {config.game} game has no {config.profile} profile")


def _game_of(config: Config, folder: Path) -> type[Game]:
    if config.game in GAMES:
        if config.profile is None:
            raise InputError(
                f"profile: a built-in game needs one of {', '.join(get_args(Profile))}"
            )
        return GAMES[config.game]
    file, _, name = config.game.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(
            f"game: must be one of {', '.join(GAMES)}, or yours as FILE.py:CLASS "
            f"(got {config.game!r})"
        )
    if config.profile is not None:
        raise InputError("profile: only the built-in games have profiles, so leave it out")
    return load_game(folder / Path(file).expanduser(), name)


def _main_study_first(path: Path) -> list[str]:
    return path.stem.split("-")[:-1]


def _parse_override(text: str) -> tuple[str, Value | list[Value]]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"--set takes KEY=VALUE, not {text!r}")
    return key, _parse_value(value)


def _parse_value(text: str) -> Any:
    if text.startswith("[") and text.endswith("]"):
        return [_parse_value(item.strip()) for item in text[1:-1].split(",") if item.strip()]
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return text.strip("\"'")


def _problems(config: Config, game: type[Game]) -> Iterator[str]:
    if not (isinstance(game.settings, type) and issubclass(game.settings, BareSettings)):
        yield f"{game.__name__}.settings must be a subclass of repro.api.Settings"
    fields = game.settings.model_fields
    for key in fields.keys() & {*Config.model_fields, *RESERVED_COLUMNS}:
        yield f"{game.__name__} cannot have a setting named {key}: a study uses that name"
    known = {name: field for name, field in fields.items() if not field.exclude}
    for key in [*config.settings, *config.varied]:
        if key in Config.model_fields:
            yield f"{key}: belongs at the top of the file, above [settings] and [axes]"
        if key not in known:
            close = difflib.get_close_matches(key, [*known, *Config.model_fields], n=1)
            yield f"{key}: unknown key" + (f"; did you mean {close[0]}?" if close else "")
    for key, values in config.axes.items():
        if key in config.settings:
            yield f"{key}: is both a setting and an axis"
        if not values:
            yield f"{key}: an axis needs at least one value"
    for key in config.in_turn.keys() & config.axes.keys():
        yield f"{key}: is in both [axes] and [in_turn]"
    for rule in config.exclude:
        if not rule:
            yield "exclude: an empty rule would exclude every run"
        for key in rule.keys() - config.axes.keys():
            yield f"exclude: {key} is not an axis"
        for key, value in rule.items():
            # A misspelt value would match nothing, and so silently exclude nothing.
            kind: Any = known[key].annotation
            try:
                TypeAdapter(kind).validate_python(value, strict=True)
            except ValidationError as error:
                yield f"exclude: {key}: {explain(error)}"
