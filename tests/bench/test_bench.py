"""What the benchmark compares, and how. Nothing here depends on how fast anything is."""

import json

import pytest
import torch
from repro.bench.signaling.cases import END_CHANCES, Stage
from repro.bench.signaling.usual import UsualGame
from repro.bench.zipf.cases import SMALL, endless_cohort, endless_usual_game
from repro.games.lstm import hear, speaker_of
from repro.games.signaling.step import stepper_for
from repro.ops.speak import speak

from repro.bench.suite import CORE_EACH, ONE_THREAD, Benchmark, compare
from repro.bench.timing import Timing
from repro.bench.usual import UsualListener, UsualSpeaker
from repro.cli.benchmark import print_benchmark
from repro.games.zipf import step as zipf_step
from tests.cli.test_commands import repro
from tests.ops.problems import assert_close


def as_ours(embedding, w_ih, w_hh, b_ih, b_hh, w_out=None, b_out=None):
    weights = {"embedding": embedding, "input.weight": w_ih.T, "input.bias": b_ih}
    weights |= {"w_hh": w_hh.T, "b_hh": b_hh}
    weights |= {} if w_out is None else {"out.weight": w_out.T, "out.bias": b_out}
    return {name: weight[None] for name, weight in weights.items()}


def test_the_baseline_computes_what_the_ops_do(engine):
    torch.manual_seed(0)
    stage = Stage(engine, 0.2, frozen=False)
    speaker, listener = UsualSpeaker(17, 50, 50, 10), UsualListener(17, 50, 50)
    h0, c0 = stage.states(), stage.states()
    spoken = speaker(h0, c0)
    ours = speaker_of(as_ours(*speaker.parameters()))
    speech = speak(h0[None], c0[None], ours, 10, "native", given=spoken[0][None])
    assert_close([field[0] for field in speech[:4]], spoken)
    heard = hear(as_ours(*listener.parameters()), *speech[:2], "native")
    assert_close([heard[0]], [listener(*spoken[:2])])


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(("end_chance", "length"), list(zip(END_CHANCES, [4, 10], strict=True)))
def test_both_sides_have_the_same_model_and_lengths(engine, frozen, end_chance, length):
    torch.manual_seed(0)
    stage = Stage(engine, end_chance, frozen)
    cohort = stage.cohort(1)
    usual = UsualGame(stage.settings, torch.empty(0), cohort.training_population())
    assert sum(weight.numel() for weight in usual.parameters()) == cohort.layout.size

    stepper = stepper_for(cohort)
    stepper.take(0, 40)
    theirs = torch.cat([stage.messages()[1] for _ in range(40)]).float().mean()
    for mean in stage.mean_length, stepper.log[0, :40, 2].mean().item(), theirs.item():
        assert mean == pytest.approx(length, abs=0.2)


def test_both_sides_of_the_zipf_step_have_the_same_model_and_lengths(engine):
    cohort, usual = endless_cohort(SMALL, engine, 1), endless_usual_game(SMALL, engine)
    assert sum(weight.numel() for weight in usual.parameters()) == cohort.layout.size
    assert zipf_step.fused_steps(cohort, 0, 1)[0, 0, 2] == 30
    assert usual()[2].tolist() == [30] * 512


def test_the_baseline_is_credited_with_every_core_it_could_use():
    baselines = {"eager": Timing(16, 0), ONE_THREAD: Timing(20, 0)}
    alone, many = (compare(cohort, Timing(2, 0), baselines, cores=4) for cohort in (1, 16))
    assert (alone.speedup, alone.against) == (8, "eager")
    assert (many.speedup, many.against) == (2.5, CORE_EACH)


def test_the_command_reports_every_case(engine, capsys):
    done = repro("bench", "--json", "--cohort", 1, "--cohort", 3, "--rounds", 1, "--device", "cpu")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert len(result["cases"]) == 14
    step = next(case for case in result["cases"] if case["name"] == "step, unfrozen")
    assert round(step["mean_length"]) == 4
    assert result["step_speedup"] == step["ours"][1]["speedup"]

    print_benchmark(Benchmark(**result))
    assert capsys.readouterr().out.count("with backward") == 4
