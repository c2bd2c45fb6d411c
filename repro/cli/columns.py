"""Aligned text tables."""

from collections.abc import Sequence


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """Never wrapped or cut to the terminal's width, as that would hide digits."""
    shown = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for row in shown:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def printable(text: str) -> str:
    """A label must not move the cursor."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
