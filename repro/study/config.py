"""Reads a study file, and refuses any key or value that could not be used."""

import difflib
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from repro import locations
from repro.errors import InputError, explain, naming
from repro.files import path_from, read_text
from repro.games.registry import GAMES, BuiltIn
from repro.records.record import RESERVED_COLUMNS, Value
from repro.settings import BareSettings

if TYPE_CHECKING:
    from repro.train import Game

MAX_FILE_BYTES = 1_000_000

# EGG's and the papers' words for settings, each with what a game here may call it.
_OTHER_NAMES = {
    "vocab_size": ["alphabet", "symbols"],
    "alphabet": ["symbols"],
    "symbols": ["alphabet"],
    "lr": ["learning_rate"],
    "n_epochs": ["epochs"],
    "batches_per_epoch": ["steps_per_epoch"],
    "random_seed": ["first_seed"],
    "n_features": ["n_inputs"],
    "n_attributes": ["attributes"],
    "n_values": ["values"],
    "mode": ["channel"],
    "early_stopping_thr": ["stop_accuracy"],
    "game_type": ["task"],
    "sender_emb": ["sender_embedding"],
    "receiver_emb": ["receiver_embedding"],
    "embed_dim": ["sender_embedding"],
    "hidden_size": ["hidden"],
    "num_layers": ["layers"],
    "sender_num_layers": ["layers"],
    "receiver_num_layers": ["layers"],
    "sender_num_heads": ["heads"],
    "receiver_num_heads": ["heads"],
    "train_data": ["data"],
    "load_data_path": ["data"],
    "n_distractors": ["distractors"],
    "length_cost": ["alpha"],
    "sender_hidden": ["speaker_hidden", "hidden"],
    "receiver_hidden": ["listener_hidden", "hidden"],
    "sender_embedding": ["speaker_embedding", "hidden"],
    "receiver_embedding": ["listener_embedding", "hidden"],
    "sender_entropy_coeff": ["speaker_entropy", "sender_entropy", "entropy"],
    "receiver_entropy_coeff": ["listener_entropy", "receiver_entropy"],
}
_ONLY_BY_NAME = {"zipf-2019-paper.toml"}  # it is larger than all the others together
_ALIKE = 0.75  # by less, names share only a word such as "size"

Profile = Literal["paper", "compact", "quick"]
Named: TypeAlias = "BuiltIn | type[Game]"  # each has its `settings`
Source = Path | Mapping[str, Any]  # a study file, or what one would hold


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
    cells: list[dict[str, Any]] = []  # each is crossed with the axes, and may have fewer `seeds`
    exclude: list[dict[str, Any]] = []
    earlier: dict[str, dict[str, Any]] = {}  # what past releases of a profile had otherwise

    @property
    def varied(self) -> list[str]:
        listed = (key for cell in self.cells for key in cell if key != "seeds")
        return list(dict.fromkeys([*listed, *self.axes, *self.in_turn]))


def place_of(source: Source) -> Path:
    """What errors call it. Its own paths start from the folder that this is in."""
    return source if isinstance(source, Path) else Path("the study")


def read_config(source: Source, overrides: Sequence[str] = ()) -> tuple[Config, Named]:
    """`overrides` are KEY=VALUE. A list makes a setting an axis; one value narrows an axis."""
    path, data = place_of(source), _read(source) if isinstance(source, Path) else _plain(source)
    changes = dict(map(_parse_override, overrides))
    own = {key: changes.pop(key) for key in Config.model_fields if key in changes}
    try:
        config = Config.model_validate(data | own)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error

    for key, value in changes.items():
        config.in_turn.pop(key, None)
        config.settings.pop(key, None)
        listed = [cell.pop(key) for cell in config.cells if key in cell]
        if isinstance(value, list) or key in config.axes or listed:
            config.axes[key] = value if isinstance(value, list) else [value]
        else:
            config.settings[key] = value
    with naming(path):
        game = _game_of(config, Path() if "game" in own else path.parent)
        if problem := next(_problems(config, game), None):
            raise InputError(problem)
    return config, game


def _read(path: Path) -> dict[str, Any]:
    try:
        data = tomllib.loads(read_text(path, MAX_FILE_BYTES))
        repr(data)  # fails for what no error could show: endless nesting, or endless digits
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"{path} is not valid TOML: {cause}") from error
    return data


def _plain(value: Any) -> Any:
    """A copy, with paths, tuples, ranges and arrays as TOML would have them."""
    if isinstance(value, Mapping):
        return {key: _plain(own) for key, own in value.items()}
    if isinstance(value, list | tuple | range):
        return [*map(_plain, value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def shipped_studies(profile: str) -> list[Path]:
    if profile not in get_args(Profile):
        raise InputError(f"unknown profile {profile!r}: use {', '.join(get_args(Profile))}")
    found = locations.bundled("configs").glob(f"*-{profile}.toml")
    return sorted((p for p in found if p.name not in _ONLY_BY_NAME), key=_main_study_first)


def profile_of(config: Config) -> Config:
    """The game's main study, whose settings `config` starts from. A user's game has none."""
    if config.profile is None:
        return config.model_copy(update={"settings": {}, "earlier": {}})
    return read_config(_shipped(config.game, config.profile))[0]


def namesake_of(config: Config) -> Config | None:
    """The shipped study of the same name, game and profile."""
    path = _shipped(config.name, config.profile)
    shipped = read_config(path)[0] if path.exists() else None
    return shipped if shipped and shipped.game == config.game else None


def _shipped(name: str, profile: Profile | None) -> Path:
    return locations.bundled("configs") / f"{name}-{profile}.toml"


def _game_of(config: Config, folder: Path) -> Named:
    if config.game in GAMES:
        has_profiles = _shipped(config.game, "compact").exists()
        if has_profiles and config.profile is None:
            raise InputError(f"profile: {config.game} needs one of {', '.join(get_args(Profile))}")
        if config.profile and not has_profiles:
            raise InputError(f"profile: {config.game} has none, so leave it out")
        return GAMES[config.game]
    file, _, name = config.game.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(
            f"game: must be one of {', '.join(GAMES)}, or yours as FILE.py:CLASS "
            f"(got {config.game!r})"
        )
    if config.profile is not None:
        raise InputError("profile: your own game has none, so leave it out")
    from repro.train.source import load_game

    return load_game(path_from(folder, file), name)


def _main_study_first(path: Path) -> tuple[int, list[str]]:
    """Games go in the registry's order."""
    place = next(place for place, game in enumerate(GAMES) if path.stem.startswith(game))
    return place, path.stem.split("-")[:-1]


def _parse_override(text: str) -> tuple[str, Value | list[Value]]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"--set takes KEY=VALUE, not {text!r}")
    return key, _parse_value(value)


def _parse_value(text: str) -> Any:
    if text.startswith("[") and text.endswith("]"):
        return [_parse_word(item.strip()) for item in text[1:-1].split(",") if item.strip()]
    return _parse_word(text)


def _parse_word(text: str) -> Value:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return text.strip("\"'")


def _advice(key: str, known: Sequence[str]) -> str:
    close = [name for name in _OTHER_NAMES.get(key.replace("-", "_"), []) if name in known]
    close = close or difflib.get_close_matches(key, known, n=1, cutoff=_ALIKE)
    return f"did you mean {close[0]}?" if close else f"the keys are {', '.join(sorted(known))}"


def _problems(config: Config, game: Named) -> Iterator[str]:
    own = config.game.rpartition(":")[2]
    if not (isinstance(game.settings, type) and issubclass(game.settings, BareSettings)):
        yield f"{own}.settings must be a subclass of repro.api.Settings"
    fields = game.settings.model_fields
    for key in fields.keys() & {*Config.model_fields, *RESERVED_COLUMNS}:
        yield f"{own} cannot have a setting named {key}: a study uses that name"
    known = {name: f for name, f in fields.items() if not (f.exclude or f.frozen)}
    for key in [*config.settings, *config.varied]:
        if key in Config.model_fields:
            yield f"{key}: belongs at the top of the file, above [settings] and [axes]"
        if key not in known:
            yield f"{key}: unknown key; {_advice(key, [*known, *Config.model_fields])}"
    for key, values in config.axes.items():
        if key in config.settings:
            yield f"{key}: is both a setting and an axis"
        if not values:
            yield f"{key}: an axis needs at least one value"
    for key in config.in_turn.keys() & config.axes.keys():
        yield f"{key}: is in both [axes] and [in_turn]"
    for cell in config.cells:
        for key in cell.keys() & {*config.axes, *config.in_turn}:
            yield f"{key}: is in both cells and [axes] or [in_turn]"
        if type(cell.get("seeds", 1)) is not int or cell.get("seeds", 1) < 1 or [] in cell.values():
            yield f"cells: {cell} has no run"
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
