"""The compositionality study's own columns, values and figures."""

import re
from collections.abc import Hashable, Iterator, Sequence

import pandas as pd
from matplotlib.ticker import NullFormatter
from scipy import stats

from repro import locations
from repro.records.record import Record
from repro.report import statistics
from repro.report.findings import Chart, Headline, Item
from repro.report.panels import GREY, add_legend, panels
from repro.report.results import Results, select
from repro.report.runs import converged_values, mean_over, only_converged
from repro.report.statistics import Estimate
from repro.report.tables import Table
from repro.report.verdicts import Comparison, comparison_table, judge, tally

MEASURES = ["posdis", "bosdis", "topsim"]

_WORLD, _CHANNEL = ["attributes", "values", "kept_objects"], ["alphabet", "max_len"]
_FEWEST_CORRELATED, _SIGNIFICANT, _TIGHT = 8, 0.01, 10
_LEARNERS_OWN = "epochs", "steps_per_epoch", "teacher_epochs", "teacher_steps"
_COLUMNS = {
    "test_accuracy": "held_out_accuracy",
    "speed": "learning_speed",
    "epochs_to_converge": "epoch",
}
_LEARNERS = {"gru500": "large-gru", "gru50": "small-gru", "ffn": "feedforward"}


def with_parts(records: Sequence[Record], runs: pd.DataFrame) -> pd.DataFrame:
    """A learner counts as converged if its teacher did, or is not among the runs."""
    needed = ["accuracy", "held_out_accuracy", "learning_speed", *MEASURES]
    runs[needed] = runs.reindex(columns=needed).astype(float)
    whole, is_learner = runs["values"] ** runs["attributes"], runs["teacher_epochs"] > 0
    runs["inputs"] = runs["kept_objects"].where(runs["kept_objects"] > 0, whole)
    runs["capacity"] = runs["alphabet"].astype(float) ** runs["max_len"]
    runs["setting"] = [
        f"{kept} of " * bool(kept) + f"{k}x{v}, a = {a}, L = {length}"
        for k, v, kept, a, length in runs[_WORLD + _CHANNEL].itertuples(index=False)
    ]
    gru = runs["receiver_hidden"].gt(0).map({False: "large-gru", True: "small-gru"})
    runs["part"] = gru.where(runs["receiver_cell"] == "", runs["receiver_cell"])
    runs.loc[~is_learner, "part"] = runs["kept_objects"].gt(0).map({False: "grid", True: "density"})

    sizes = runs[["inputs", *_CHANNEL]].apply(tuple, axis=1)
    is_thinned = sizes.isin(set(sizes[runs["part"] == "density"])) & ~is_learner
    runs["density"] = (runs["inputs"] / whole).round(1).where(is_thinned)

    teachers = {_language_of(r): r.id for r in records if not r.settings["teacher_epochs"]}
    taught_by = runs["id"].map({r.id: teachers.get(_language_of(r)) for r in records})
    theirs = runs.set_index("id").reindex(taught_by).set_axis(runs.index)
    runs["teacher_accuracy"] = theirs["held_out_accuracy"].where(is_learner)
    runs["converged"] = (
        theirs["converged"]
        .fillna("yes")
        .where(is_learner & (runs["failed"] == "no"), runs["converged"])
    )

    grid = runs[runs["part"] == "grid"]
    good, spare = only_converged(grid), grid["capacity"] / grid["inputs"]
    # Only a world that was tried with a tight channel can show how little will do.
    is_tight = spare.groupby([grid[name] for name in _WORLD]).transform("min") < _TIGHT
    least = spare[good.index].groupby([good[name] for name in [*_WORLD, "seed"]]).idxmin()
    runs["least_capacity_ratio"] = spare[least].where(is_tight)
    found = {name: _is_significant(own) for name, own in good.groupby("setting")}
    runs["significant"] = good["setting"].map(found).astype(float)
    return runs


def _language_of(record: Record) -> Hashable:
    """A learner's is its teacher's."""
    settings = record.settings.items()
    shared = (x for x in settings if x[0] not in _LEARNERS_OWN and not x[0].startswith("receiver_"))
    return record.seed, *sorted(shared)


def _is_significant(runs: pd.DataFrame) -> bool | None:
    """Whether any measure predicts the test accuracy."""
    runs = runs.dropna(subset=["held_out_accuracy", *MEASURES])
    if len(runs) < _FEWEST_CORRELATED or runs["held_out_accuracy"].nunique() == 1:
        return None
    return any(
        stats.spearmanr(runs[m], runs["held_out_accuracy"])[1] < _SIGNIFICANT for m in MEASURES
    )


def compositionality(results: Results) -> Iterator[Item]:
    rows, shown = [], ["held_out_accuracy", *MEASURES, "learning_speed"]
    for (part, _, setting), cell in results.runs.groupby(["part", "inputs", "setting"]):
        good = only_converged(cell)
        rows.append(
            {
                "part": part,
                "setting": setting,
                "converged": f"{len(good)} of {len(cell)}",
                **good[shown].mean(),
            }
        )
    yield Table("summary", "Results by setting: means of converged runs", pd.DataFrame(rows))

    good = only_converged(results.runs)
    figure, (by_size, by_density) = panels(2)
    for panel, runs, axis in (
        (by_size, select(good, {"part": "grid"}), "inputs"),
        (by_density, good, "density"),
    ):
        panel.scatter(runs[axis], runs["held_out_accuracy"], s=12, alpha=0.6)
        panel.set(xlabel=axis, ylabel="test accuracy", ylim=(-0.03, 1.03))
    by_size.set(xscale="log", xlim=(10, 2 * results.runs["inputs"].max()))
    by_size.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    yield Chart("generalisation", "Converged runs, by the world's size and by its density.", figure)

    largest = good[good["setting"] == results.runs["setting"].mode()[0]]
    figure, grid = panels(2)
    own = select(largest, {"part": "grid"})
    grid[0].scatter(own["posdis"], own["held_out_accuracy"], s=12, color=GREY)
    for (part, runs), marker in zip(
        largest[largest["teacher_accuracy"] > 0.8].groupby("part"), "o^sv", strict=False
    ):
        grid[1].scatter(runs["posdis"], runs["learning_speed"], s=12, marker=marker, label=part)
    for panel, label in zip(grid, ["test accuracy", "a new Listener's speed"], strict=True):
        panel.set(xlabel="posdis", ylabel=label, xlim=(0, 1))
    add_legend(grid)
    yield Chart("transmission", f"The languages of {results.runs['setting'].mode()[0]}.", figure)


def reported_values(results: Results) -> Iterator[Item]:
    """Only a `paper` profile is of their size, so only it is judged."""
    reported = pd.read_csv(locations.bundled("paper_tables") / "compositionality.csv")
    is_rerun, comparisons = results.study.endswith("-rerun"), []
    for number, line in enumerate(reported.to_dict("records"), start=1):
        if line["table"] in results.paper.titles and (line["table"] == "compo-rerun") == is_rerun:
            ours = _estimate(
                _runs_behind(results.runs, line["table"], line["code"]), line["metric"]
            )
            is_judged = results.profile == "paper" and pd.notna(line["tolerance"])
            verdict = (
                judge(ours, line["value"], line["tolerance"], "paper")
                if is_judged
                else "not judged"
            )
            where = line["table"], number, f"{line['code']} ({line['source']})", line["metric"]
            comparisons.append(Comparison(*where, line["value"], ours, verdict, line["tolerance"]))
    yield from comparisons
    if results.profile == "paper":
        yield Headline(
            tally(comparisons, "paper", "the reruns'" if is_rerun else "the second-hand"),
            leads=True,
        )
    for name, title in results.paper.titles.items():
        if own := [c for c in comparisons if c.table == name]:
            yield comparison_table(name, title, own, "reported")


def _runs_behind(runs: pd.DataFrame, table: str, code: str) -> pd.DataFrame:
    if table.startswith("compo-transmission"):
        return runs[(runs["part"] == _LEARNERS[code]) & (runs["teacher_accuracy"] >= 0.8)]
    if table == "compo-density":
        return runs[runs["density"] == round(float(code.split()[-1]), 1)]
    runs = runs[runs["part"] == "grid"]
    if code.startswith("2x100") and table != "compo-rerun":
        return runs[
            (runs["setting"] == "2x100, a = 100, L = 3") & (runs["held_out_accuracy"] > 0.98)
        ]
    if code.endswith("over 0.5"):
        return runs[runs[code.split()[0]] > 0.5]
    return runs[runs["inputs"] >= 625] if code.startswith("at least") else runs


def _estimate(runs: pd.DataFrame, metric: str) -> Estimate:
    def values(name: str) -> "pd.Series[float]":
        return converged_values(runs, _COLUMNS.get(name, name))

    good = only_converged(runs)
    if pair := re.fullmatch(r"rho_([a-z]+)_(\w+)", metric):
        return statistics.rank_correlation(values(pair[1]), values(pair[2]), good["seed"])
    if (name := metric.removesuffix("_min").removesuffix("_max")) != metric:
        return Estimate(len(good), float(values(name).agg(metric[-3:])) if len(good) else None)
    if metric.startswith("settings"):
        each = good.groupby("setting")["significant"].first().dropna()
        return Estimate(len(each), float(len(each) if metric.endswith("analysed") else each.sum()))
    if metric == "converged":
        return statistics.ratio(runs["converged"] == "yes", runs["seed"])
    if metric == "share_generalising":
        return statistics.ratio(values("test_accuracy") > 0.8, good["seed"])
    return mean_over(runs, values(metric))
