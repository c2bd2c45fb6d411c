import pytest
import torch

from repro.games.signaling import adversary
from repro.games.signaling.evaluation import scramble, summarise
from repro.ops.backend import Engine
from tests.conftest import CPU
from tests.games.signaling.small import FROZEN, small_run
from tests.train.helpers import cohort_of


def test_the_metrics_of_four_episodes_worked_by_hand():
    p, scrambled = torch.tensor([[0.9, 0.8, 0.6, 0.1], [0.45, 0.9, 0.6, 0.1]]).logit().split(1)
    against_original = torch.tensor([[0.5, 0.3]]).logit()
    bases, lengths = torch.tensor([[2, 0, 1, 1], [1, 2, 3, 10]]).split(1)
    metrics = summarise(p, scrambled, against_original, bases, lengths)
    assert {name: value.item() for name, value in metrics._asdict().items()} == pytest.approx(
        {
            "ce": 0.6,
            "accuracy": 0.75,
            "base_ce": 0.9,
            "gen_ce": 0.8,
            "mixed_ce": 0.35,
            "abstractness": 0.8,
            "scrambling": 1.95 / 2.4,
            "scrambling_mean_ratio": 3.5 / 4,
            "length": 4,
        }
    )


def test_scrambling_moves_the_end_mark_and_nothing_after_it():
    uniforms = torch.rand(1, 200, 5, generator=torch.Generator().manual_seed(0))
    symbols = torch.tensor([3, 4, 0, 8, 9]).expand(1, 200, 5)
    orders = scramble(symbols, torch.full((1, 200), 3), uniforms)[0].unique(dim=0)
    assert len(orders) == 6
    assert (orders[:, 3:] == torch.tensor([8, 9])).all()


@pytest.mark.parametrize("shape", [{}, FROZEN])
def test_a_cohorts_native_evaluation_is_the_references_run_by_run(device, shape):
    runs = [small_run(seed, **shape) for seed in range(3)]
    together = cohort_of(runs, Engine(device, "native")).evaluate(2)
    for index, run in enumerate(runs):
        alone = cohort_of([run], Engine(CPU, "reference")).evaluate(2)
        ours = torch.stack([*together.metrics.values()])[:, index].cpu()
        torch.testing.assert_close(ours, torch.cat([*alone.metrics.values()]))


def test_junk_after_end_marks_changes_no_metric(either_engine):
    cohort = cohort_of([small_run(**FROZEN, symbols=2)], either_engine)
    clean = cohort.evaluate(0)

    def with_junk(sender, inputs, message):
        past_end = torch.arange(10) >= message.lengths[..., None]
        return message._replace(symbols=message.symbols.masked_fill(past_end, 2))

    cohort.game.sender.register_forward_hook(with_junk)
    junk = cohort.evaluate(0)
    assert not torch.equal(clean.messages.symbols, junk.messages.symbols)
    assert clean.metrics == junk.metrics


def test_a_batch_decays_the_pairs_it_touches_once_and_then_adds():
    tallies = adversary.initial_tallies(3)[None]
    categories = torch.tensor([[[0, 1]] * 256 + [[0, 1]] * 6 + [[0, 2]] * 250])
    adversary.update_tallies(tallies, categories, torch.full((1, 512), 0.25), 0.99)
    failures, counts = tallies[0]
    assert counts[0].tolist() == pytest.approx([10, (9.9 + 256) * 0.99 + 6, 9.9 + 250])
    assert failures[0].tolist() == pytest.approx([5, (4.95 + 64) * 0.99 + 1.5, 4.95 + 62.5])
    assert (counts[1:] == 10).all()

    both, is_base = tallies.repeat(2, 1, 1, 1), torch.tensor([[True, True, False]] * 2)
    weights = adversary.distractor_weights(both, torch.tensor([[True], [False]]), is_base)
    assert weights[0, 0, 1:].tolist() == pytest.approx([float(failures[0, 1] / counts[0, 1]), 0])
    assert weights[1, 0, 1:].tolist() == [1, 0]
