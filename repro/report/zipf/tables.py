"""The Zipf game's tables, and its values beside the papers'."""

from collections.abc import Sequence

import pandas as pd

from repro import locations
from repro.language.abbreviation import randomisation_test
from repro.language.codes import frequencies, natural_codes
from repro.language.symbols import Symbols
from repro.records.record import Record
from repro.report.runs import converged_values, mean_over, only_converged
from repro.report.statistics import Estimate
from repro.report.tables import Table
from repro.report.verdicts import Comparison, judge
from repro.report.zipf.references import KINDS, Channel
from repro.report.zipf.runs import SIGNIFICANT, cells, channels, code_of, mean_lengths

PAPERS_INPUTS, PAPERS_MAX_LEN = 1000, 30

_STUDIES_OF_TABLE = {"lazimpa-1": ["zipf"], "anti-efficient-a1": ["zipf-2019", "zipf"]}
_NAMES = {"natural": "natural (letters, no end mark)"}
_FEWEST_SUCCESSES = {"zipf": 1, "zipf-2019": 4}  # the 2019 paper asks that of a cell of 48 runs
_RANKS_SHOWN = 10
POOLED_SIGNIFICANT, POOLED_REASSIGNMENTS = 0.001, 10_000


def compare(runs: pd.DataFrame, study: str, profile: str) -> list[Comparison]:
    """Trained codes are compared only by the studies behind their table, at its sizes."""
    reported = pd.read_csv(locations.bundled("paper_tables") / "zipf.csv")
    reported["alphabet"] = reported["alphabet"].fillna(0).astype(int)
    rows: dict[str, dict[str, int]] = {table: {} for table in _STUDIES_OF_TABLE}
    sizes = runs[["n_inputs", "max_len", "distribution"]] == [
        PAPERS_INPUTS,
        PAPERS_MAX_LEN,
        "power",
    ]
    comparisons, full_size = [], runs[sizes.all(axis=1)]
    for line in reported.to_dict("records"):
        table, code, alphabet, metric = (line[k] for k in ("table", "code", "alphabet", "metric"))
        ours, comparable = Estimate(0), True
        if code in KINDS:
            ours = Channel(PAPERS_INPUTS, alphabet, PAPERS_MAX_LEN).estimate(code, metric)
        else:
            cell = full_size[(full_size["agents"] == code) & (full_size["alphabet"] == alphabet)]
            comparable = study in _STUDIES_OF_TABLE[table] and len(cell) > 0
            if comparable and len(only_converged(cell)) >= _FEWEST_SUCCESSES[study]:
                ours = mean_over(runs, converged_values(cell, metric))
        verdict = judge(ours, line["value"], line["tolerance"], profile)
        setup = f"{code}, a = {alphabet}" if alphabet else code
        row = rows[table].setdefault(setup, len(rows[table]) + 1)
        where = table, row, setup, metric
        found = line["value"], ours, verdict if comparable else "not judged", line["tolerance"]
        comparisons.append(Comparison(*where, *found, is_trained=code not in KINDS))
    return comparisons


def summary_table(runs: pd.DataFrame, axes: Sequence[str]) -> Table:
    rows: list[dict[str, object]] = []
    for name, cell in cells(runs, axes):
        good, l_token = only_converged(cell), mean_over(cell, converged_values(cell, "l_token"))
        rows.append(
            {
                "code": name,
                "successful": f"{len(good)} of {len(cell)}",
                "l_type": good["l_type"].mean(),
                "l_token": l_token.value,
                "low": l_token.low,
                "high": l_token.high,
                "l_eff": good["l_eff"].mean(),
                "rho_inf": good["rho_inf"].mean(),
                "shorter": str((good["p_shorter"] < SIGNIFICANT).sum()),
                "longer": str((good["p_longer"] < SIGNIFICANT).sum()),
                "accuracy, all runs": cell["accuracy"].mean(),
                "l_token, all runs": cell["l_token"].mean(),
            }
        )
    found = [channel for channel, _ in channels(runs)]
    measures = "l_type", "l_token", "l_eff", "rho_inf"
    rows += [
        {
            "code": _NAMES.get(kind, kind) + (f", {channel.title}" if len(found) > 1 else ""),
            **{metric: channel.estimate(kind, metric).value for metric in measures},
        }
        for channel in found
        for kind in KINDS
    ]
    title = f"Codes and references at {found[0].title}" if len(found) == 1 else "Codes by setting"
    return Table("summary", title, pd.DataFrame(rows))


def pooled_table(records: Sequence[Record], runs: pd.DataFrame, axes: Sequence[str]) -> Table:
    by_id, rows = {record.id: record for record in records}, []
    for name, good in cells(only_converged(runs), axes):
        lengths = mean_lengths([by_id[run] for run in good["id"]])
        shares = frequencies(len(lengths), good["distribution"].iloc[0])
        tails = randomisation_test(lengths, shares, POOLED_REASSIGNMENTS)
        found = [
            w for w, p in zip(["shorter", "longer"], tails, strict=True) if p < POOLED_SIGNIFICANT
        ]
        rows.append((name, len(good), *(f"{p:.4f}" for p in tails), "".join(found) or "neither"))
    columns = ["code", "runs", "p shorter", "p longer", "frequent inputs' messages"]
    return Table(
        "pooled-test", "Length against frequency, pooled", pd.DataFrame(rows, columns=columns)
    )


def symbol_table(runs: pd.DataFrame, axes: Sequence[str]) -> Table:
    columns = ["unigram_entropy", "bigram_entropy", "control_bigram_entropy"]
    columns += ["repetition", "control_repetition", "repeating_symbols"]
    rows = [
        (name, *good[columns].mean(), f"{(good['repeating_symbols'] == 1).sum()} of {len(good)}")
        for name, good in cells(only_converged(runs), axes)
    ]
    for language, code in natural_codes(int(runs["n_inputs"].max())).items():
        symbols = Symbols.of(code)
        own, control = symbols.statistics(), symbols.control_statistics()
        values = *own[:2], control.bigram_entropy, own.repetition, control.repetition, own[3]
        rows.append((language, *values, ""))
    header = ["code", *(name.replace("_", " ") for name in columns), "all repeating"]
    return Table("symbols", "Symbol statistics", pd.DataFrame(rows, columns=header))


def message_table(records: Sequence[Record], runs: pd.DataFrame, axes: Sequence[str]) -> Table:
    by_id, columns = {record.id: record for record in records}, {}
    for name, good in cells(only_converged(runs), axes):
        first = by_id[good["id"].iloc[0]]
        messages = [" ".join(map(str, m)) or "(empty)" for m in code_of(first)[:_RANKS_SHOWN]]
        columns[f"{name} (seed {first.seed})"] = dict(enumerate(messages, start=1))
    frame = pd.DataFrame(columns).rename_axis("rank").reset_index()
    return Table("messages", "The commonest inputs' messages, in each first successful run", frame)
