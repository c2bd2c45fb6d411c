"""A user's game, from its file. Its source is part of its name, and so of its runs' ids."""

import ast
import hashlib
import importlib
import json
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from repro import locations
from repro.errors import InputError, ReproError
from repro.files import read_bytes, write_text
from repro.ops.backend import is_out_of_memory
from repro.train.game import Game

_MAX_FILE_BYTES = 10_000_000


class Origin(NamedTuple):
    """Enough for another process to find the same class."""

    path: Path
    name: str
    digest: str


_origins: dict[type[Game], Origin] = {}
_games: dict[Origin, type[Game]] = {}
_files: set[str] = set()
_reading_epochs: set[str] = set()  # digests


def load_game(path: Path, name: str) -> type[Game]:
    path = path.resolve()
    with _folder_importable(path.parent) as neighbours:
        module = _execute(path)
    modules = [module, *neighbours]
    trees = [ast.parse(_source_of(own)) for own in modules]
    code = "".join(f"{ast.unparse(tree)}\0" for tree in trees)  # less comments and layout
    digest = hashlib.sha256(code.encode()).hexdigest()[:16]
    nodes = (node for tree in trees for node in ast.walk(tree))
    if any("epochs" in (getattr(node, "attr", 0), getattr(node, "value", 0)) for node in nodes):
        _reading_epochs.add(digest)
    games = {
        label: value
        for own in reversed(modules)
        for label, value in vars(own).items()
        if isinstance(value, type) and issubclass(value, Game) and value is not Game
    }
    if name not in games:
        found = f"it has {', '.join(games)}" if games else "it has no subclass of repro.api.Game"
        raise InputError(f"{path} has no game named {name!r}: {found}")
    for label, game in games.items():
        if not vars(game).get("built_in"):
            origin = Origin(path, label, digest)
            _origins.setdefault(_games.setdefault(origin, game), origin)
            games[label] = _games[origin]
    files = [str(own.__file__) for own in modules]
    with suppress(ReproError):
        write_text(locations.cache("games") / digest, json.dumps([files, _hash_of(files)]))
    return games[name]


def origin_of(game: type[Game]) -> Origin | None:
    return _origins.get(game)


def reads_epochs(game: type[Game]) -> bool:
    """Whether a user's code names that setting, as a schedule over the whole run would."""
    return game in _origins and _origins[game].digest in _reading_epochs


def game_named(name: str, path: Path | None) -> type[Game]:
    """From a record's FILE.py:CLASS@DIGEST. Without a path, only a file that this user has run."""
    label, _, digest = name.rpartition(":")[2].partition("@")
    path = path or _noted_path(digest)
    if path is None:
        raise InputError(f"its game is {name.partition('@')[0]}: give that file as game=PATH")
    game = load_game(path, label)
    if _origins[game].digest != digest:
        raise InputError(f"{path} is not the code that trained it: give that code as game=PATH")
    return game


def _noted_path(digest: str) -> Path | None:
    """It is checked before any of it is run."""
    with suppress(OSError, ValueError, InputError):
        if digest.isalnum():
            files, content = json.loads((locations.cache("games") / digest).read_text())
            return Path(files[0]) if _hash_of(files) == content else None
    return None


def _hash_of(files: list[str]) -> str:
    sources = (read_bytes(Path(file), _MAX_FILE_BYTES) for file in files)
    return hashlib.sha256(b"\0".join(sources)).hexdigest()


def game_from(origin: Origin) -> type[Game]:
    if origin not in _games:
        load_game(origin.path, origin.name)
    if origin not in _games:
        raise InputError(f"{origin.path}, or a file that it imports, changed after the study began")
    return _games[origin]


@contextmanager
def blaming_the_game() -> Iterator[None]:
    """An error that passed through a user's file is named by their line."""
    try:
        yield
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in _files]
        if not frames or isinstance(error, GameError) or is_out_of_memory(error):
            raise
        kind = "" if isinstance(error, ReproError) else f"{type(error).__name__}: "
        where = f"{frames[-1].filename}, line {frames[-1].lineno}"
        raise GameError(f"{where}, at `{frames[-1].line}`: {kind}{error}") from error


class GameError(InputError):
    """A fault in a user's game."""


def _execute(path: Path) -> ModuleType:
    """From the text that is hashed, and never from cached bytecode."""
    module = ModuleType(f"repro_game_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    _files.add(str(path))
    try:
        with blaming_the_game():
            exec(compile(_source_of(module), path, "exec"), vars(module))
    except SyntaxError as error:
        where = f"{error.filename}, line {error.lineno}" if error.lineno else path
        raise GameError(f"{where}: {error.msg}") from error
    return module


def _source_of(module: ModuleType) -> str:
    path = Path(str(module.__file__))
    try:
        return decode_source(read_bytes(path, _MAX_FILE_BYTES))
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


@contextmanager
def _folder_importable(folder: Path) -> Iterator[list[ModuleType]]:
    """Ends with the modules that were imported from the folder. Each is read afresh."""

    def take_local() -> dict[str, ModuleType]:
        tops = {path.stem for path in [*folder.glob("*.py"), *folder.glob("*/")]} - {"repro"}
        named = ((n, m) for n, m in sorted(sys.modules.items()) if n.partition(".")[0] in tops)
        local = [n for n, m in named if _is_in(m, folder / n.partition(".")[0])]
        return {name: sys.modules.pop(name) for name in local}

    hidden, imported = take_local(), list[ModuleType]()
    path, writes_bytecode = sys.path, sys.dont_write_bytecode
    # Bytecode would outlive an edit within the same second.
    sys.path, sys.dont_write_bytecode = [str(folder), *path], True
    importlib.invalidate_caches()
    try:
        yield imported
    finally:
        sys.path, sys.dont_write_bytecode = path, writes_bytecode
        imported += take_local().values()
        _files.update(str(module.__file__) for module in imported)
        sys.modules.update(hidden)


def _is_in(module: ModuleType, place: Path) -> bool:
    file = Path(getattr(module, "__file__", None) or "/").resolve()
    return file.suffix == ".py" and (file == place.with_suffix(".py") or place in file.parents)
