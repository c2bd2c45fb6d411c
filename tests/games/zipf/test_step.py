import itertools

import pytest
import torch

from repro.agents import Guess, Message
from repro.ops.backend import Engine
from tests.conftest import CPU
from tests.games.zipf.small import small_run
from tests.ops.problems import assert_close
from tests.train.helpers import assert_unbiased, cohort_of, gradient_at, state

PATIENT = [
    {"agents": "standard", "distribution": "uniform"},
    {"agents": "penalty", "alpha": 0.3, "learning_rate": 0.003},
    {"agents": "lazy", "lazy_power": 0.5, "speaker_entropy": 0.0},
]
IMPATIENT = [
    {"agents": "impatient", "listener_entropy": 0.4},
    {"agents": "lazimpa", "lazy_power": 1.0, "lazy_alpha": 2.0, "listener_entropy": 0.0},
]
SHAPES = [
    {},
    {"input_baseline": 0.2},
    {"n_inputs": 2, "alphabet": 3, "max_len": 2, "speaker_hidden": 1, "listener_embedding": 1},
    {"n_inputs": 131, "alphabet": 40, "max_len": 12, "listener_hidden": 70, "batch_size": 67},
]


def runs_of(kinds, **shape):
    return [small_run(seed, **shape, **kind) for seed, kind in enumerate(kinds)]


@pytest.mark.parametrize("kinds", [PATIENT, IMPATIENT])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_native_step_is_the_references(device, shape, kinds):
    runs = runs_of(kinds, **shape)
    ours = cohort_of(runs, Engine(device, "native"))
    reference = cohort_of(runs, Engine(CPU, "reference"))
    for step in range(4):
        log, gradient = gradient_at(ours, step)
        assert gradient.abs().amax(1).min() > 0
        expected_log, expected_gradient = gradient_at(reference, step)
        assert_close([*log.values(), gradient], [*expected_log.values(), expected_gradient])
        assert_close(state(ours), state(reference))


def test_an_inputs_baseline_moves_toward_its_own_costs_after_use(engine):
    baseline = cohort_of([small_run(n_inputs=3, input_baseline=0.5)], engine).game.baseline
    baseline.costs.fill_(1)
    assert baseline(torch.tensor([[3.0, 5, 9]]), torch.tensor([[0, 2, 2]])).tolist() == [[2, 4, 8]]
    assert baseline.costs.tolist() == [[2, 1, 1 + 0.75 * 6]]


@pytest.mark.parametrize(
    ("agents", "rate"), [("penalty", 0.0), ("impatient", 0.0), ("penalty", 0.2)]
)
def test_the_mean_gradient_is_that_of_the_expected_cost(engine, agents, rate):
    game = {"n_inputs": 3, "alphabet": 3, "max_len": 3, "speaker_hidden": 3, "listener_hidden": 3}
    training = {"speaker_entropy": 0.0, "listener_entropy": 0.0, "input_baseline": rate}
    cohort = cohort_of([small_run(**game, **training, agents=agents, batch_size=8192)], engine)
    speaker, listener = cohort.game.speaker, cohort.game.listener
    speaker.flat.data.mul_(2)
    listener.flat.data.mul_(2)

    expected_cost, head = 0, listener.weights
    for symbols in [(0, 0), *itertools.product([1, 2], [0, 1, 2])]:
        message = speaker(torch.arange(3)[None], given=torch.tensor([[[*symbols, 0]] * 3]))
        length = int(message.lengths[0, 0])
        states = listener.states(message, every_position=True)[0, 0, :length]
        surprise = -(states @ head["out.weight"][0] + head["out.bias"]).log_softmax(1)
        cost = surprise.mean(0) if agents == "impatient" else surprise[-1] + 0.5 * length
        expected_cost += (torch.tensor([6, 3, 2]) / 11 * message.log_prob[0].exp() * cost).sum()
    assert_unbiased(cohort, expected_cost, 0.05)


@pytest.mark.parametrize(
    ("agents", "alpha", "bonus"),
    [
        ("standard", 0, 0),
        ("penalty", 0.5, 0),
        ("lazy", 0.75**45 / 10, 0),
        ("impatient", 0, 0.1),
        ("lazimpa", 0.75**45 / 10, 0.1),
    ],
)
def test_the_loss_worked_by_hand(engine, agents, alpha, bonus):
    def four(value):
        return torch.full((1, 4), value)

    game = cohort_of([small_run(agents=agents, batch_size=4)], engine).game
    game.baseline(four(0.4))
    message = Message(None, four(3), four(-2.0), four(1.5))
    guess = Guess(four(0.7), four(0.2), None, torch.tensor([[True, True, True, False]]))
    expected = 0.7 - 2 * (0.3 + 3 * alpha) - 2 * 0.5 - bonus * 0.2
    assert game.objective(message, guess, guess.choice)["loss"].tolist() == [
        pytest.approx([expected] * 4)
    ]
    if game.alphas is not None:
        assert game.alphas[0, 3].item() == pytest.approx(alpha, rel=1e-6, abs=0)
