import itertools

import pytest
import torch
from repro.games.signaling.selfcheck import check_step
from repro.games.signaling.step import stepper_for, train_step
from repro.games.weights import linear, under
from repro.ops.speak import Speech, speak

from repro.errors import ReproError
from repro.games import lstm
from repro.games.signaling import agents, selfcheck
from repro.games.signaling.objective import Choices, choices_of, objective, reinforce
from repro.ops.backend import Engine
from tests.conftest import CPU, needs_gpu
from tests.games.signaling.small import FROZEN, cohort_of, gradient_at, small_run
from tests.ops.problems import assert_close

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
        cohort.state.tallies[:, 0] *= torch.arange(1, 33, device=cohort.keys.device)
    for step in range(5):
        log, gradient = gradient_at(ours, step)
        expected_log, expected_gradient = gradient_at(reference, step)
        assert gradient.abs().amax(1).min() > 0 or shape.get("batch_size") == 2
        assert_close([log, gradient], [expected_log, expected_gradient])
        assert_close(ours.state[2:], reference.state[2:])


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_a_whole_cohort_at_once_as_on_a_gpu_is_its_runs_one_by_one(engine, shape):
    runs = [small_run(seed, **shape, **variant) for seed, variant in enumerate(VARIANTS)]
    together, apart = cohort_of(runs, engine), cohort_of(runs, engine)
    for step in map(torch.tensor, range(3)):
        logs = torch.cat([train_step(apart[i : i + 1], step) for i in range(len(runs))])
        torch.testing.assert_close(train_step(together, step), logs, atol=1e-3, rtol=0)
    torch.testing.assert_close(
        together.state.square_avg, apart.state.square_avg, atol=1e-7, rtol=0.02
    )


def test_the_fused_step_passes_its_self_check_and_a_wrong_one_is_refused(device, monkeypatch):
    engine = Engine(device, "native")
    check_step.__wrapped__(engine)

    def too_fast(cohort):
        if cohort.engine is engine:
            cohort.choices[:, 0] *= 1.01
        return stepper_for(cohort)

    monkeypatch.setattr(selfcheck, "stepper_for", too_fast)
    with pytest.raises(ReproError, match="disagree with the reference in the step's update"):
        check_step.__wrapped__(engine)


@pytest.mark.parametrize(
    "shape", [{}, FROZEN, {"encoder": "paper", "resolution": 128, "pictures_per_category": 5}]
)
def test_a_step_never_reads_a_value_on_the_host(either_engine, shape):
    """Tensors on the meta device have no values, so anything that would wait for a GPU fails."""

    def to_meta(value):
        if isinstance(value, tuple):
            return type(value)(*map(to_meta, value))
        return value.to("meta") if isinstance(value, torch.Tensor) else value

    cohort = cohort_of([small_run(seed, **shape, hidden=5) for seed in range(2)], either_engine)
    cohort = type(cohort)(**{name: to_meta(value) for name, value in vars(cohort).items()})
    assert train_step(cohort, torch.tensor(0, device="meta")).shape == (2, 4)


@needs_gpu
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_a_replayed_graph_takes_the_same_steps_as_plain_calls(shape):
    engine = Engine(torch.device("cuda", 0), "native")
    runs = [small_run(seed, **shape) for seed in range(2)]
    stepper, plain = stepper_for(cohort_of(runs, engine)), cohort_of(runs, engine)
    stepper.take(0, 8)
    logs = [train_step(plain, torch.tensor(step, device="cuda")) for step in range(8)]
    torch.testing.assert_close(stepper.log, torch.stack(logs, dim=1), atol=1e-3, rtol=0)


@pytest.mark.parametrize("variant", [{}, {"baseline": True}, {"confidence": True}])
def test_the_mean_gradient_is_that_of_the_expected_reward(either_engine, variant):
    game = {"symbols": 2, "max_len": 2, "hidden": 3, "cap_cost": 0.3, "length_cost": 0.2}
    run = small_run(**game, **FROZEN, **variant, batch_size=8192, gradient_clip=0.0)
    cohort = cohort_of([run], either_engine)
    cohort.state.weights.mul_(2)
    codes = cohort.encodings[:, :, ::20].clone()  # one for each category
    cohort.encodings.copy_(codes.repeat_interleave(20, dim=2))

    flat = cohort.state.weights.clone().requires_grad_()
    sender, receiver = (under(name, cohort.layout.unpack(flat)) for name in agents.AGENTS)
    seen, candidates = codes[:, :, cohort.split.is_base[0]].unbind(1)
    speaker = lstm.speaker_of(sender)
    states = linear(sender, "to_h", seen), linear(sender, "to_c", seen)
    expected_reward = 0
    for message in [(0, 0), *itertools.product([1, 2], [0, 1, 2])]:
        speech = speak(*states, speaker, 2, "reference", given=torch.tensor([[message] * 16]))
        scores = candidates[0] @ lstm.hear(receiver, *speech[:2], "reference")[0, 0]
        p_target = ((scores[:, None] - scores).sigmoid().sum(1) - 0.5) / 15
        length = int(speech.lengths[0, 0])
        cost = 0.3 * (length == 2) + 1 - 1 / (1 + 0.2 * length)
        expected_reward += (speech.log_prob[0].exp() * (p_target - cost)).mean()
    (exact,) = torch.autograd.grad(-expected_reward, flat)

    samples = torch.cat([gradient_at(cohort, step)[1] for step in range(60)])
    error, standard_error = samples.mean(0) - exact[0], samples.std(0) / 60**0.5
    assert (error.abs() <= 5 * standard_error + 1e-7).all()
    assert error.norm() < 0.1 * exact.norm()


def test_the_loss_of_one_episode_worked_by_hand():
    def tensor(value):
        return torch.tensor([[value]])

    settings = small_run(entropy=True, baseline=True, length_cost=0.5).settings
    choices = Choices(*torch.tensor([choices_of(settings)]).split(1, dim=1))
    speech = Speech(tensor([1, 0, 0]), tensor(2), tensor(-3.0), tensor(1.5), None)
    scores, baselines = tensor([0.75, 0.25]).log(), torch.tensor([[0.1, 0.6]])
    log, rewards = objective(speech, scores, tensor([0.7, 0.8]), baselines, choices)

    assert rewards.tolist() == [[0.5, 0]]
    assert log.entropy.item() == 0.75
    sender, receiver = -(0.5 - 0.1) * -3 - 0.01 * 0.75, -(0 - 0.6) * -1.386294 - 0.001 * 0.562335
    assert log.loss.item() == pytest.approx(sender + receiver)


def test_a_reward_of_the_wrong_shape_is_an_error():
    with pytest.raises(ValueError, match=r"rewards are \[2, 4, 1\], not \[2, 4\]"):
        reinforce(torch.ones(2, 4, 1), torch.ones(2, 4))


def test_a_sender_that_never_ends_is_heard_to_the_last_symbol(either_engine):
    cohort = cohort_of([small_run(baseline=True)], either_engine)
    cohort.layout.unpack(cohort.state.weights)["sender.out.bias"][:, 0] = -100
    log, gradient = gradient_at(cohort, 0)
    assert log[0, 2].item() == pytest.approx(10)
    assert log.isfinite().all()
    assert cohort.layout.unpack(gradient)["receiver.w_hh"].abs().max() > 0
    assert cohort.state.rewards[0, 0, 0] < 0 < cohort.state.rewards[0, 1, 0]  # the cap's cost
