"""What the agents' constructors accept."""

from collections.abc import Sequence

from repro.errors import InputError
from repro.ops.cells import GATES
from repro.ops.layout import Cell

_LIMITS = {"hidden": 800, "alphabet": 1024, "max_len": 64, "attributes": 64, "values": 1 << 18}

Shape = int | Sequence[int]


def require_sizes(**sizes: int) -> None:
    for name, size in sizes.items():
        if not isinstance(size, int) or not 1 <= size <= _LIMITS[name]:
            found = size if isinstance(size, int | float) else f"a {type(size).__name__}"
            raise InputError(
                f"{name} must be a whole number from 1 to {_LIMITS[name]}, not {found}"
            )


def cell_named(name: str) -> Cell:
    for cell in GATES:
        if cell == name:
            return cell
    raise InputError(f"unknown cell {name!r}: use {', '.join(GATES)}")


def values_of(shape: Shape) -> tuple[int, ...]:
    """Each attribute's number of values."""
    values = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    for count in values:
        require_sizes(values=count)
    require_sizes(attributes=len(values), values=sum(values))
    return values


def require_same_hidden(part: object, own: int, agents: int) -> None:
    if own != agents:
        raise InputError(
            f"the {type(part).__name__}'s hidden size is {own}, and its agent's {agents}"
        )
