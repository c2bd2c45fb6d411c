"""A table, and its Markdown, CSV and LaTeX forms."""

import re
from dataclasses import dataclass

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

    @property
    def header(self) -> list[str]:
        return [str(column) for column in self.frame.columns]

    @property
    def rows(self) -> list[list[str]]:
        return [
            [_show(column, value) for column, value in zip(self.header, row, strict=True)]
            for row in self.frame.itertuples(index=False)
        ]

    def markdown(self, source: str) -> str:
        def escape(text: str) -> str:
            return _MARKDOWN_SPECIAL.sub(r"\\\1", " ".join(text.splitlines()))

        rows = [self.header, ["---"] * len(self.header), *self.rows]
        lines = [f"| {' | '.join(map(escape, row))} |" for row in rows]
        return "\n".join([f"**{escape(self.title)}** ({escape(source)})", "", *lines, ""])

    def latex(self, source: str) -> str:
        def escape(text: str) -> str:
            return text.translate(str.maketrans(_LATEX_SPECIAL))

        header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in [self.header, *self.rows])
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escape(self.title)} ({escape(source)})}}",
            rf"\begin{{tabular}}{{{'l' * len(self.header)}}}",
            *(r"\hline", header, r"\hline", *rows, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join([*lines, ""])

    def csv(self, profile: str) -> str:
        return csv_of(self.frame.assign(profile=profile))


def _show(column: str, value: object) -> str:
    if value is None or value != value:  # pandas holds a missing number as NaN
        return ""
    if isinstance(value, float):
        return f"{value:.2g}" if column == "p" else f"{value:.3f}"
    return str(value)
