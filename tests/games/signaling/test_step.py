import itertools

import pytest
import torch

from repro.agents import Chosen, Message
from repro.ops.backend import Engine
from tests.conftest import CPU
from tests.games.signaling.small import FROZEN, small_run
from tests.ops.problems import assert_close
from tests.train.helpers import assert_unbiased, cohort_of, gradient_at, state

VARIANTS = [
    {},
    {"baseline": True, "entropy": True, "adversarial": True, "encoder_rate_factor": 0.5},
    {"confidence": True, "entropy": True, "receiver_entropy": 0.3, "length_cost": 0.1},
    {"confidence": True, "confidence_of_choice": True, "baseline": True, "gradient_clip": 0.0},
    {"shared_reward": True, "entropy": True, "summed_entropy": True, "gradient_clip": 0.01},
]
SHAPES = [
    {},
    FROZEN,
    {"max_len": 1, "symbols": 1, "hidden": 3, "batch_size": 2, "resolution": 8},
    {"hidden": 33, "symbols": 40, "resolution": 32, "patch_channels": 32, "block_channels": 48},
]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_native_step_is_the_references(device, shape):
    runs = [small_run(seed, **shape, **variant) for seed, variant in enumerate(VARIANTS)]
    ours = cohort_of(runs, Engine(device, "native"))
    reference = cohort_of(runs, Engine(CPU, "reference"))
    for cohort in ours, reference:
        cohort.game.tallies[:, 0] *= torch.arange(1, 33, device=cohort.engine.device)
        cohort.game.prepare()
    for step in range(5):
        log, gradient = gradient_at(ours, step)
        expected_log, expected_gradient = gradient_at(reference, step)
        assert gradient.abs().amax(1).min() > 0 or shape.get("batch_size") == 2
        assert_close([*log.values(), gradient], [*expected_log.values(), expected_gradient])
        assert_close(state(ours), state(reference))


@pytest.mark.parametrize("variant", [{}, {"baseline": True}, {"confidence": True}])
def test_the_mean_gradient_is_that_of_the_expected_reward(either_engine, variant):
    game = {"symbols": 2, "max_len": 2, "hidden": 3, "cap_cost": 0.3, "length_cost": 0.2}
    run = small_run(**game, **FROZEN, **variant, batch_size=8192, gradient_clip=0.0)
    cohort = cohort_of([run], either_engine)
    sender, receiver = cohort.game.sender, cohort.game.receiver
    codes = torch.randn(2, 32, 3, generator=torch.Generator().manual_seed(0))  # of each category
    for agent, own in zip((sender, receiver), codes, strict=True):
        agent.flat.data.mul_(2)
        agent.encoder.forward = lambda pictures, own=own: own[pictures // 20]

    pictures = 20 * cohort.game.split.is_base.nonzero()[:, 1][None]
    expected_reward = 0
    for symbols in [(0, 0), *itertools.product([1, 2], [0, 1, 2])]:
        message = sender(pictures, given=torch.tensor([[symbols] * 16]))
        scores = receiver.encoder(pictures)[0] @ receiver.states(message)[0, 0]
        p_target = ((scores[:, None] - scores).sigmoid().sum(1) - 0.5) / 15
        length = int(message.lengths[0, 0])
        cost = 0.3 * (length == 2) + 1 - 1 / (1 + 0.2 * length)
        expected_reward += (message.log_prob[0].exp() * (p_target - cost)).mean()
    assert_unbiased(cohort, -expected_reward, 0.1)


def test_the_loss_of_one_episode_worked_by_hand(engine):
    def tensor(value):
        return torch.tensor([[value]])

    run = small_run(entropy=True, baseline=True, length_cost=0.5)
    objective = cohort_of([run], engine).game.objective
    objective.sender_baseline(tensor(0.1))
    objective.receiver_baseline(tensor(0.6))
    message = Message(tensor([1, 0, 0]), tensor(2), tensor(-3.0), tensor(1.5))
    log = objective(message, Chosen(tensor([0, 1]), tensor([0.75, 0.25]).log(), tensor(0.562335)))

    assert log["entropy"].item() == 0.75
    sender, receiver = -(0.5 - 0.1) * -3 - 0.01 * 0.75, -(0 - 0.6) * -1.386294 - 0.001 * 0.562335
    assert log["loss"].item() == pytest.approx(sender + receiver)


def test_a_sender_that_never_ends_is_heard_to_the_last_symbol(either_engine):
    cohort = cohort_of([small_run(baseline=True)], either_engine)
    game = cohort.game
    game.sender.weights["out.bias"].data[:, 0] = -100
    log = cohort.play(0)
    assert (log["length"] == 10).all()
    (gradient,) = torch.autograd.grad(log["loss"].sum(), game.receiver.flat)
    assert game.receiver.layout.unpack(gradient)["w_hh"].abs().max() > 0
    rewards = game.objective.sender_baseline.recent, game.objective.receiver_baseline.recent
    assert rewards[0].sum() < 0 < rewards[1].sum()  # the cap's cost
