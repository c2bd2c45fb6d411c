"""A table, and its Markdown, CSV and LaTeX forms."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from repro.spreadsheet import csv_of

_MARKDOWN_SPECIAL = re.compile(r"([\\`*_\[\]<>|&])")
_LATEX_SPECIAL = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at a row's start it would be the last row's option
    "*": "{*}",
    "\n": " ",
}


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    frame: pd.DataFrame
    laid_out: pd.DataFrame | None = None  # for people to read, if not as the CSV has it
    verdicts: Mapping[tuple[int, str], str] = field(default_factory=dict)  # of its cells
    note: str = ""

    @property
    def shown(self) -> pd.DataFrame:
        return self.frame if self.laid_out is None else self.laid_out

    def about(self, source: str) -> str:
        return "; ".join(filter(None, [source, self.note]))

    @property
    def header(self) -> list[str]:
        return [str(column) for column in self.shown.columns]

    @property
    def rows(self) -> list[list[str]]:
        header = self.header
        return [
            [_show(column, value) for column, value in zip(header, row, strict=True)]
            for row in self.shown.itertuples(index=False)
        ]

    def markdown(self, source: str) -> str:
        return f"**{_escaped(self.title)}** ({_escaped(self.about(source))})\n\n{self.pipes()}"

    def pipes(self) -> str:
        rows = [self.header, ["---"] * len(self.header), *self.rows]
        return "".join(f"| {' | '.join(map(_escaped, row))} |\n" for row in rows)

    def latex(self, source: str) -> str:
        def escape(text: str) -> str:
            return text.translate(str.maketrans(_LATEX_SPECIAL))

        header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in [self.header, *self.rows])
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escape(self.title)} ({escape(self.about(source))})}}",
            rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
            *(r"\hline", header, r"\hline", *rows, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join([*lines, ""])

    def csv(self, profile: str) -> str:
        return csv_of(self.frame.assign(profile=profile))


def _escaped(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\1", " ".join(text.splitlines()))


def _show(column: str, value: object) -> str:
    if value is None or value != value:  # pandas holds a missing number as NaN
        return ""
    if isinstance(value, float):
        return f"{value:.2g}" if column in ("p", "p corrected") else f"{value:.3f}"
    return str(value)
