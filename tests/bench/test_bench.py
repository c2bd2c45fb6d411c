"""What the benchmark compares, and how. Nothing here depends on how fast anything is."""

import json

import pytest
import torch

from repro.agents import Receiver, Sender
from repro.bench import naming
from repro.bench.signaling import END_CHANCES, stage_of
from repro.bench.suite import AUTOCAST, CORE_EACH, ONE_THREAD, Benchmark, compare
from repro.bench.timing import Timing
from repro.bench.usual.agents import UsualListener, UsualSpeaker
from repro.bench.usual.signaling import UsualGame
from repro.bench.zipf import SMALL, endless_cohort, endless_usual_game
from repro.cli.benchmark import print_benchmark
from tests.cli.test_commands import repro
from tests.ops.problems import assert_close
from tests.train.helpers import cohort_of, learning


def weight_count(weights):
    return sum(weight.numel() for weight in weights)


def as_ours(agent, engine, embedding, w_ih, w_hh, b_ih, b_hh, w_out=None, b_out=None):
    weights = {"embedding": embedding, "input.weight": w_ih.T, "input.bias": b_ih}
    weights |= {"w_hh": w_hh.T, "b_hh": b_hh}
    weights |= {} if w_out is None else {"out.weight": w_out.T, "out.bias": b_out}
    agent.flat.data = torch.cat([weights[name].flatten() for name in agent.layout.weights])[None]
    agent.bind(1, engine, "float32")
    return agent


def test_the_baseline_computes_what_the_ops_do(engine):
    torch.manual_seed(0)
    stage = stage_of(engine, 0.2)
    speaker, listener = UsualSpeaker(17, 50, 50, 10), UsualListener(17, 50, 50)
    h0 = stage.states()
    spoken = speaker(h0, torch.zeros_like(h0))
    sender = as_ours(Sender(None, 17, 10, 50), engine, *speaker.parameters())
    message = sender(h0[None], given=spoken[0][None])
    assert_close([field[0] for field in message[:4]], spoken)
    heard = as_ours(Receiver(None, 17, 50), engine, *listener.parameters())(message)
    assert_close([heard[0]], [listener(*spoken[:2])])


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(("end_chance", "length"), list(zip(END_CHANCES, [4, 10], strict=True)))
def test_both_sides_have_the_same_model_and_lengths(engine, frozen, end_chance, length):
    torch.manual_seed(0)
    stage = stage_of(engine, end_chance, frozen=frozen)
    cohort = stage.cohort(1)
    usual = UsualGame(stage.settings, torch.empty(0), cohort.game.split.training)
    assert weight_count(usual.parameters()) == weight_count(learning(cohort))

    cohort.take_steps(0, 40)
    theirs = torch.cat([stage.messages()[1] for _ in range(40)]).float().mean()
    for mean in stage.mean_length, cohort.totals["length"].mean().item() / 40, theirs.item():
        assert mean == pytest.approx(length, abs=0.2)


def test_both_sides_of_the_zipf_step_have_the_same_model_and_lengths(engine):
    cohort, usual = endless_cohort(SMALL, engine, 1), endless_usual_game(SMALL, engine)
    assert weight_count(usual.parameters()) == weight_count(learning(cohort))
    assert (cohort.play(0)["length"] == 30).all()
    assert usual()[2].tolist() == [30] * 512


def test_both_sides_of_the_naming_step_have_the_same_model(engine):
    (case,) = naming.cases(engine)
    ours = learning(cohort_of([case.run], engine))
    assert weight_count(case.usual().model.parameters()) == weight_count(ours)


def test_autocast_counts_only_for_the_ratio_over_the_best():
    found = compare(1, Timing(2, 0), {"eager": Timing(16, 0), AUTOCAST: Timing(12, 0)}, cores=2)
    assert (found.speedup, found.speedup_over_best) == (8, 6)


def test_the_baseline_is_credited_with_every_core_it_could_use():
    baselines = {"eager": Timing(16, 0), f"eager{ONE_THREAD}": Timing(20, 0)}
    alone, many = (compare(cohort, Timing(2, 0), baselines, cores=4) for cohort in (1, 16))
    assert (alone.speedup, alone.against) == (8, "eager")
    assert (many.speedup, many.against) == (2.5, f"eager{ONE_THREAD}{CORE_EACH}")


def test_the_command_reports_every_case(engine, capsys):
    done = repro("bench", "--json", "--cohort", 1, "--cohort", 3, "--rounds", 1, "--device", "cpu")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert len(result["cases"]) == 15
    step = next(case for case in result["cases"] if case["name"] == "step, unfrozen")
    assert round(step["mean_length"]) == 4
    assert result["step_speedup"] == step["ours"][1]["speedup"]

    print_benchmark(Benchmark(**result))
    assert capsys.readouterr().out.count("with backward") == 4
