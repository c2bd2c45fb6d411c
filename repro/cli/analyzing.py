"""What `repro analyze` prints and writes."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from repro.analysis import output
from repro.analysis.collection import is_several, score_each, score_table
from repro.analysis.readers import languages_in
from repro.analysis.request import Request
from repro.analysis.scoring import names_asked_for, score_language
from repro.cli.columns import print_columns, printable
from repro.errors import InputError
from repro.files import write_text
from repro.spreadsheet import csv_of


class Outputs(NamedTuple):
    html: Path | None
    csv: Path | None
    table: Path | None


def analyze_and_print(paths: Sequence[Path], request: Request, as_json: bool, to: Outputs) -> None:
    written = [path.resolve() for path in to if path]
    if len(set(written) - {path.resolve() for path in paths}) < len(written):
        raise InputError("FILE and each output must be different files, or one would be lost")
    names_asked_for(request)
    shown: object
    if is_several(paths, request):
        if to.csv:
            raise InputError("--csv writes one language's messages; for the scores, give --table")
        scored, name = score_each(paths, request), ", ".join(path.name for path in paths)
        notes, tables, lexicon = output.shared_notes(scored), [output.comparison(scored)], []
        shown = {own: scores.model_dump(exclude_unset=True) for own, scores in scored.items()}
    else:
        ((_, language),) = languages_in(paths[0], request)
        scores, name = score_language(language, request), paths[0].name
        scored, shown = {name: scores}, scores.model_dump(exclude_unset=True)
        notes, tables = scores.reading, output.score_tables(scores)
        lexicon = [output.lexicon(language)] if to.html else []
        if to.csv:
            _write(to.csv, output.as_csv(language))
    if to.html:
        _write(to.html, output.page(name, notes, tables + lexicon))
    if to.table:
        _write(to.table, csv_of(score_table(scored)))
    if as_json:
        print(json.dumps(shown, indent=2))
        return
    for note in notes:
        print(printable(note))
    for table in tables:
        print(f"\n{table.title}")
        print_columns([table.header, *table.rows])


def _write(path: Path, text: str) -> None:
    """Opened anew, standard output would lose what it holds, and then be written over."""
    if path.exists() and os.path.samestat(path.stat(), os.fstat(1)):
        print(text, end="")
    else:
        write_text(path, text)
    print(f"Wrote {path}", file=sys.stderr)
