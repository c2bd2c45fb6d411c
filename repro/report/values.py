"""Our values beside a paper's, which are in paper_tables/GAME.csv."""

from collections.abc import Iterator

import pandas as pd

from repro import locations
from repro.report.findings import Headline, Item, Note
from repro.report.results import Results, select
from repro.report.runs import only_converged
from repro.report.verdicts import Comparison, comparison_table, judge, tally


def papers_values(results: Results) -> Iterator[Item]:
    comparisons, paper = compare(results), results.paper
    yield from comparisons
    yield Headline(tally(comparisons, results.profile), leads=True)
    if (cells := len(results.runs.groupby(paper.design))) < results.layout.cells:
        yield Headline(f"Only {cells} of the {results.layout.cells} design cells have a run.")
    for name, title in paper.titles.items():
        yield comparison_table(f"table-{name}", title, [c for c in comparisons if c.table == name])
    if paper.left_out:
        both = paper.spelled(paper.left_out)
        note = f"As in the paper, the tables and figures leave out runs with both {both}."
        if len(left_out := results.runs.drop(results.tabulated.index)):
            note += f" Of those, {len(only_converged(left_out))} of {len(left_out)} converged."
        yield Note(note)


def compare(results: Results) -> list[Comparison]:
    path = locations.bundled("paper_tables") / f"{results.records[0].game}.csv"
    comparisons = []
    for line in pd.read_csv(path, dtype={"table": str}).to_dict("records"):
        group = {name: line[name] for name in results.paper.design if line[name] != "any"}
        ours = results.estimate(select(results.tabulated, group), line["metric"])
        verdict = judge(ours, line["value"], line["tolerance"], results.profile)
        where = line["table"], line["row"], results.label(group), line["metric"]
        comparisons.append(
            Comparison(
                *where,
                line["value"],
                ours,
                verdict,
                line["tolerance"],
                notation=results.notation(group) or "all",
            )
        )
    return comparisons
