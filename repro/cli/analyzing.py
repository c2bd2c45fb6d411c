"""What `repro analyze` prints and writes."""

import os
import sys
from pathlib import Path

from repro.analysis import output
from repro.analysis.readers import read_language
from repro.analysis.scores import score_language
from repro.cli.columns import print_columns, printable
from repro.errors import InputError
from repro.files import write_text


def analyze_and_print(
    path: Path,
    end_mark: str | None,
    meanings: list[str] | None,
    as_json: bool,
    html: Path | None,
    csv: Path | None,
) -> None:
    files = [file.resolve() for file in (path, html, csv) if file]
    if len(set(files)) < len(files):
        raise InputError("FILE, --html and --csv must be different files, or one would be lost")
    language = read_language(path, end_mark, meanings)
    scores = score_language(language)
    if csv:
        _write(csv, output.as_csv(language))
    if html:
        _write(html, output.page(path.name, language, scores))
    for written in filter(None, (csv, html)):
        print(f"Wrote {written}", file=sys.stderr)
    if as_json:
        print(scores.model_dump_json(indent=2))
        return
    for note in scores.reading:
        print(printable(note))
    for table in output.score_tables(scores):
        print(f"\n{table.title}")
        print_columns([table.header, *table.rows])


def _write(path: Path, text: str) -> None:
    """Opened anew, standard output would lose what it holds, and then be written over."""
    if path.exists() and os.path.samestat(path.stat(), os.fstat(1)):
        print(text, end="")
    else:
        write_text(path, text)
