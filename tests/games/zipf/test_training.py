import math

import pytest
import torch
from pydantic import ValidationError

from repro.agents import Draw, Message
from repro.games.zipf import informativeness, untrained
from repro.games.zipf.game import Zipf
from repro.ops.backend import choose_engine
from repro.ops.uniform import make_keys
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from repro.train.run import Run
from tests.conftest import needs_gpu
from tests.games.zipf.small import small_run
from tests.train.helpers import cohort_of, state, train


@pytest.fixture(autouse=True)
def _few_listeners(monkeypatch):
    monkeypatch.setattr(untrained, "LISTENERS", 2)


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda:0", marks=needs_gpu)])
def test_a_short_run_learns_a_code(tmp_path, monkeypatch, where):
    monkeypatch.setattr(untrained, "reference_distances", lambda *_: {})  # gpu-check needs no words
    sizes = {"n_inputs": 5, "speaker_hidden": 32, "batch_size": 128, "speaker_entropy": 0.1}
    run = small_run(**sizes, agents="lazimpa", steps_per_epoch=1500)
    (outcome,) = train([run], choose_engine(torch.device(where), "native"), tmp_path)

    assert outcome.metrics["accuracy"] >= 0.8
    assert outcome.reported_epoch == 4
    messages = [message for _, message, _ in outcome.lexicon.entries]
    assert all(message.index(0) == len(message) - 1 <= 4 for message in messages)
    weighted = sum(len(message) / rank for rank, message in enumerate(messages, start=1))
    assert outcome.metrics["l_token"] == pytest.approx(weighted / (137 / 60))
    assert outcome.metrics["l_type"] == pytest.approx(sum(map(len, messages)) / 5)
    assert outcome.metrics["l_eff"] > 0


def test_a_run_that_stops_early_is_reported_there_while_its_cohort_goes_on(engine, tmp_path):
    eager = {"speaker_entropy": 0.0, "learning_rate": 0.02, "batch_size": 128}
    runs = [small_run(seed, stop_accuracy=0.1, epochs=30, **eager) for seed in range(6)]
    together = train(runs, engine, tmp_path / "together")
    assert len({outcome.reported_epoch for outcome in together}) > 1
    for run, outcome in zip(runs, together, strict=True):
        assert [outcome] == train([run], engine, tmp_path / f"alone-{run.seed}")
        *before, last = outcome.epochs["accuracy"]
        assert max(before, default=0) <= 0.1
        assert last > 0.1 or outcome.reported_epoch == 30


def test_a_run_does_not_stop_before_its_least_epochs(engine, tmp_path):
    runs = [small_run(stop_accuracy=0.0, min_epochs=least) for least in (0, 3)]
    assert [outcome.reported_epoch for outcome in train(runs, engine, tmp_path)] == [1, 3]


@pytest.mark.parametrize("stretches", [[32], [19, 13]])
def test_settling_is_carrying_on_at_a_quarter_of_the_rate(engine, stretches):
    settling, by_hand, steady = (
        cohort_of([small_run(settle_after=after)], engine) for after in (2, 0, 0)
    )
    for first, count in zip([0, *stretches], stretches, strict=False):
        settling.take_steps(first, count)
    steady.take_steps(0, 32)
    by_hand.take_steps(0, 16)
    for descent in by_hand.descents.values():
        descent.rate.fill_(0.001 / 4)
    by_hand.take_steps(16, 16)
    assert all(map(torch.equal, state(settling), state(by_hand)))
    assert not all(map(torch.equal, state(settling), state(steady)))


def test_a_run_that_resumes_within_a_settled_epoch_has_the_settled_rate(engine):
    cohort = cohort_of([small_run(settle_after=2)], engine)
    cohort.take_steps(19, 1)
    assert [own.rate.item() for own in cohort.descents.values()] == pytest.approx([0.001 / 4] * 2)


def test_without_a_forced_end_mark_the_last_step_is_a_symbol_that_counts(engine, tmp_path):
    sizes = {"n_inputs": 5, "alphabet": 6, "max_len": 2, "batch_size": 128, "speaker_entropy": 0.1}
    (outcome,) = train([small_run(**sizes, force_end=False, steps_per_epoch=500)], engine, tmp_path)
    messages = [message for _, message, _ in outcome.lexicon.entries]
    assert any(len(message) == 2 and 0 not in message for message in messages)
    assert outcome.metrics["l_type"] == pytest.approx(sum(map(len, messages)) / 5)
    assert outcome.series["informative"][1] > 0


def test_a_symbol_is_informative_if_any_other_in_its_place_misleads(engine):
    """This Listener reads only the second place, and always mistakes the last input."""
    symbols = torch.tensor([[[1, 2, 3, 0, 0], [4, 0, 0, 0, 0], [0] * 5, [1, 1, 1, 1, 0]]])
    code = Message(symbols, torch.tensor([[4, 2, 1, 5]]), None, None)

    def understood(message):
        changed = message.symbols
        assert torch.equal(changed == 0, symbols == 0)
        assert changed.max() < 5
        return (changed[..., 1] == symbols[..., 1]) & torch.tensor([True, True, True, False])

    for seed in range(20):
        draw = Draw(make_keys([seed]), torch.tensor(0), [seed], "native")("scrambling")
        found = informativeness.summarise(
            *informativeness.informative_symbols(code, 5, understood, draw)
        )
        assert found[:3] == pytest.approx([1 / 3, (1 / 3 + 0 + 1) / 3, 0.5])
        assert found.by_position == pytest.approx([0, 1, 0, math.nan], nan_ok=True)


def test_agents_start_as_pytorchs_layers_do(engine):
    cohort = cohort_of([small_run(n_inputs=100, speaker_hidden=25, speaker_embedding=400)], engine)
    weights = cohort.game.speaker.layout.unpack(cohort.game.speaker.flat.detach())
    assert weights["embedding"][0].std(1).tolist() == pytest.approx([1] * 5 + [0.01], rel=0.2)
    assert weights["to_h.weight"].max() == pytest.approx(0.1, rel=0.01)
    assert weights["input.weight"].max() == pytest.approx(0.2, rel=0.01)


def test_input_spread_changes_only_the_speakers_input_weights(engine):
    games = (cohort_of([small_run(n_inputs=200, input_spread=s)], engine).game for s in (0.0, 3.0))
    usual, spread = (game.speaker.layout.unpack(game.speaker.flat.detach()) for game in games)
    assert spread["to_h.weight"].std() == pytest.approx(3, rel=0.05)
    assert [name for name in usual if not torch.equal(usual[name], spread[name])] == ["to_h.weight"]


def test_a_game_with_too_few_messages_is_refused():
    small_run(n_inputs=7, alphabet=3, max_len=3)
    with pytest.raises(ValidationError, match="only 7 messages, for n_inputs = 8"):
        small_run(n_inputs=8, alphabet=3, max_len=3)


def test_the_paper_profile_holds_both_papers_grids_and_takes_steps(engine, tmp_path):
    studies = {study.name: study for study in map(load_study, shipped_studies("paper"))}
    assert "zipf-2019" not in studies  # it runs only when it is named
    studies["zipf-2019"] = load_study(shipped_studies("paper")[0].with_name("zipf-2019-paper.toml"))
    cells = {run.settings for run in studies["zipf-2019"].runs}
    assert len(cells) == (15 + 1) * 4 * 3
    pairs = {(cell.speaker_hidden, cell.listener_hidden) for cell in cells}
    assert pairs == {(100, 100), (250, 100), (250, 250), (500, 250)}

    few = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 16}
    run = Run(Zipf, studies["zipf"].runs[4].settings.model_copy(update=few), 0)
    (outcome,) = train([run], engine, tmp_path)
    assert len(outcome.lexicon.entries) == 1000
    assert all(map(math.isfinite, outcome.first_losses))
