import pandas as pd
import pytest

from repro.records.record import Lexicon
from repro.records.store import Store
from repro.report.claims import claim_tables, claims_of
from repro.report.paper import paper_of
from repro.report.registry import findings_of, results_of
from repro.report.results import Results
from repro.report.zipf.pieces import departures_of
from repro.report.zipf.tables import compare, pooled_table, summary_table
from repro.study.grid import load_study
from tests.golden.test_signaling import RESULTS, ROOT
from tests.records.made_up import made_up
from tests.report.test_report import report


def zipf_record(seed=0, study="zipf", profile="paper", metrics=None, **settings):
    base = made_up(seed, {}, profile, study, failed=metrics is None)
    sizes = {"n_inputs": 1000, "alphabet": 40, "max_len": 30, "distribution": "power"}
    settings = {"agents": "standard", "success_accuracy": 0.97, **sizes, **settings}
    outcome = {"metrics": metrics or {}, "epochs": {}}
    return base.model_copy(
        update={
            "id": "-".join(map(str, [seed, *settings.values()])),
            "game": "zipf",
            "axes": ["agents"],
            "settings": settings,
            "outcome": base.outcome.model_copy(update=outcome),
        }
    )


@pytest.mark.parametrize(
    ("study", "profile", "compared"),
    [
        ("zipf", "paper", ["lazimpa-1", "anti-efficient-a1"]),
        ("zipf-2019", "paper", ["anti-efficient-a1"]),
        ("zipf", "compact", ["lazimpa-1", "anti-efficient-a1"]),
        ("zipf-alpha", "paper", []),
    ],
)
def test_trained_codes_meet_only_their_own_tables_and_only_at_full_size(study, profile, compared):
    records = [
        *(zipf_record(seed, metrics={"accuracy": 0.98, "l_token": 29.5}) for seed in range(5, 9)),
        zipf_record(0, metrics={"accuracy": 1, "l_token": 6}, n_inputs=100),
        zipf_record(1, metrics={"accuracy": 0.97, "l_token": 3}),
        zipf_record(2, metrics={"accuracy": 1, "l_token": 4}, max_len=11),
        zipf_record(3, metrics={"accuracy": 1, "l_token": 5}, alphabet=10),
    ]
    found = compare(results_of(records).runs, study, profile)
    assert len(found) == 29
    standard = [c for c in found if (c.setup, c.metric) == ("standard, a = 40", "l_token")]
    assert len(standard) == 2
    for c in standard:
        expected = (29.5, "match") if c.table in compared else (None, "not judged")
        assert (c.ours.value, c.verdict) == expected
    never_run = [c for c in found if c.setup in ("standard, a = 5", "penalty, a = 40")]
    assert [c.verdict for c in never_run] == ["not judged"] * 2


def test_a_2019_cell_needs_four_successes():
    records = [zipf_record(seed, metrics={"accuracy": 1, "l_token": 29.5}) for seed in range(3)]
    found = compare(results_of(records).runs, "zipf-2019", "paper")
    assert {c.ours.value for c in found if c.setup.startswith("standard")} == {None}


def test_departures_from_the_papers_settings_are_named():
    results = results_of([zipf_record(listener_hidden=600, speaker_hidden=100, batch_size=512)])
    assert departures_of(results, "lazimpa-1") == ["speaker_hidden = 100 (theirs: 250)"]
    assert departures_of(results, "anti-efficient-a1") == [
        "listener_hidden = 600 (theirs: 100 or 250)",
        "batch_size = 512 (theirs: 5120)",
        "success_accuracy = 0.97 (theirs: 0.99)",
    ]


@pytest.mark.parametrize(
    ("study", "table"), [("zipf-paper", "lazimpa-1"), ("zipf-2019-paper", "anti-efficient-a1")]
)
def test_the_paper_profile_departs_only_in_its_precision(study, table):
    cells = {run.settings for run in load_study(ROOT / f"configs/{study}.toml").runs}
    results = results_of([zipf_record(**cell.model_dump()) for cell in cells])
    assert departures_of(results, table) == ["precision = bfloat16 (theirs: float32)"]


def test_the_pooled_test_sees_what_no_single_run_can_show():
    """Each run has one short message, which alone could not pass p = 1 / 100."""
    records = []
    for seed in range(4):
        entries = [([rank], [0] if rank == seed else [1, 2, 0], 1) for rank in range(100)]
        record = zipf_record(seed, metrics={"accuracy": 1}, n_inputs=100)
        outcome = record.outcome.model_copy(
            update={"lexicon": Lexicon(attributes={}, entries=entries)}
        )
        records.append(record.model_copy(update={"outcome": outcome}))
    verdicts = [
        pooled_table(some, results_of(some).runs, ["agents"]).frame.iloc[0, -1]
        for some in (records[:1], records)
    ]
    assert verdicts == ["neither", "shorter"]


def world(sign):
    """Runs in which each claim is plainly true, or with `sign` -1 has its effects reversed."""
    l_tokens = {"standard": 29, "penalty": 7, "lazy": 29, "impatient": 20, "lazimpa": 3}
    return pd.DataFrame(
        {
            "seed": run,
            "agents": agents,
            "max_len": 30,
            "optimal_l_token": 2.29,
            "converged": "no"
            if agents == ("penalty" if sign > 0 else "standard") and run > 7
            else "yes",
            "l_token": 16 + sign * (l_token - 16) + run / 100,
            "l_type": 16 + sign * (l_token - 16 + (-1 if agents == "standard" else 1)),
            "informative_position": 0.5 + sign * (0.3 if agents == "standard" else -0.3),
            **dict.fromkeys(["distance", "repetition", "control_bigram_entropy"], sign),
            **{f"distance_{kind}": 0 for kind in ("monkey", "optimal", "natural")},
            **dict.fromkeys(["control_repetition", "bigram_entropy"], 0),
        }
        for agents, l_token in l_tokens.items()
        for run in range(20)
    )


@pytest.mark.parametrize(("sign", "verdict"), [(1, "supported"), (-1, "contradicted")])
def test_every_effect_of_the_claims_points_the_papers_way(sign, verdict):
    results = Results([zipf_record()], paper_of("zipf"), world(sign))
    claims, effects = claim_tables(claims_of(results))
    assert claims.frame["claim"].tolist() == [1, 3, 4, 5, 6, 7, 8]
    assert set(effects.frame["verdict"]) == {verdict}


@pytest.mark.parametrize(("n_inputs", "is_explained"), [(1000, True), (100, False)])
def test_the_claims_causes_are_not_given_for_the_small_game(n_inputs, is_explained):
    records = [zipf_record(profile="compact", n_inputs=n_inputs)]
    claims = claims_of(Results(records, paper_of("zipf"), world(-1)))
    assert any(claim.cause for claim in claims) == is_explained


def test_a_miss_gets_the_cause_of_its_own_kind_of_agents():
    found = findings_of(Store(RESULTS / "zipf").records()).comparisons
    causes = {c.setup: c.cause for c in found if c.metric == "l_type"}
    assert "getting shorter" in causes["lazimpa, a = 40"]
    assert "at the cap" in causes["impatient, a = 40"]


def test_a_study_in_which_every_run_failed_is_still_reported(tmp_path):
    findings = report(tmp_path, [zipf_record(profile="quick", n_inputs=10)])
    assert "0 of 1 run succeeded. 1 failed" in findings.headline
    assert set(pd.read_csv(tmp_path / "zipf/comparison.csv")["verdict"]) == {"not judged"}


@pytest.fixture(scope="module")
def trained():
    """Successful runs, by their kind of agents."""
    records = Store(RESULTS / "zipf").records()
    return {r.settings["agents"]: r for r in records if r.outcome.metrics["accuracy"] > 0.97}


def varied(record, **settings):
    changes = {"study": "mine", "axes": ["agents", *settings], "id": f"{record.id}{settings}"}
    return record.model_copy(update={**changes, "settings": record.settings | settings})


def test_a_cell_has_the_legends_colour_in_every_panel(trained):
    cells = {10: ["impatient", "lazimpa"], 11: ["lazimpa"]}
    records = [varied(trained[kind], alphabet=a) for a, kinds in cells.items() for kind in kinds]
    for chart in findings_of(records).charts:
        drawn = {(x.get_label(), x.get_color()) for panel in chart.figure.axes for x in panel.lines}
        assert {pair for pair in drawn if pair[0] in trained} == {
            ("impatient", "C0"),
            ("lazimpa", "C1"),
        }


def test_a_chart_says_what_it_pools_and_a_note_gives_the_exact_threshold(trained):
    sweep = [{"speaker_entropy": n / 10, "success_accuracy": 0.995} for n in range(9)]
    findings = findings_of([varied(trained["lazimpa"], **settings) for settings in sweep])
    assert all("pooled over speaker_entropy" in chart.caption for chart in findings.charts)
    assert "over 99.5% of" in findings.notes[0]


def test_the_summary_averages_successful_runs_and_counts_all():
    measures = dict.fromkeys(["l_type", "l_eff", "rho_inf", "p_longer"], 0.5)
    records = [
        zipf_record(seed, metrics={"accuracy": a, "l_token": length, "p_shorter": p, **measures})
        for seed, (a, length, p) in enumerate([(1, 4, 0.01), (0.98, 6, 0.2), (0.5, 20, 0.01)])
    ]
    row = summary_table(results_of(records).runs, ["agents"]).frame.iloc[0]
    wanted = {"successful": "2 of 3", "l_token": 5, "shorter": "1", "l_token, all runs": 10}
    assert row[list(wanted)].to_dict() == wanted
