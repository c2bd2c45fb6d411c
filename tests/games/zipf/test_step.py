import itertools

import pytest
import torch
from repro.games.lstm import hear, speaker_of
from repro.games.weights import adam, linear, under
from repro.games.zipf.agents import name
from repro.games.zipf.cohort import make_cohort
from repro.games.zipf.objective import Choices, Guesses, choices_of, guess, objective
from repro.games.zipf.step import stepper_for, train_step
from repro.ops.speak import Speech, speak

from repro.ops.backend import Engine
from tests.conftest import CPU
from tests.games.zipf.small import gradient_at, small_run
from tests.ops.problems import assert_close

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
    {"n_inputs": 2, "alphabet": 3, "max_len": 2, "speaker_hidden": 1, "listener_embedding": 1},
    {"n_inputs": 131, "alphabet": 40, "max_len": 12, "listener_hidden": 70, "batch_size": 67},
]


def runs_of(kinds, **shape):
    return [small_run(seed, **shape, **kind) for seed, kind in enumerate(kinds)]


@pytest.mark.parametrize("kinds", [PATIENT, IMPATIENT])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_native_step_is_the_references(device, shape, kinds):
    runs = runs_of(kinds, **shape)
    ours = make_cohort(runs, Engine(device, "native"))
    reference = make_cohort(runs, Engine(CPU, "reference"))
    for step in range(4):
        log, gradient = gradient_at(ours, step)
        assert gradient.abs().amax(1).min() > 0
        assert_close([log, gradient], gradient_at(reference, step))
        assert_close(ours.state[2:], reference.state[2:])


@pytest.mark.parametrize("kinds", [PATIENT, IMPATIENT])
def test_a_whole_cohort_at_once_as_on_a_gpu_takes_the_fused_steps(engine, kinds):
    together, fused = make_cohort(runs_of(kinds), engine), make_cohort(runs_of(kinds), engine)
    logs = [train_step(together, torch.tensor(step)) for step in range(5)]
    stepper = stepper_for(fused)
    stepper.take(0, 5)
    torch.testing.assert_close(stepper.log[:, :5], torch.stack(logs, dim=1), atol=1e-3, rtol=0)
    torch.testing.assert_close(together.state.weights, fused.state.weights, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kinds", [PATIENT, IMPATIENT])
def test_a_step_never_reads_a_value_on_the_host(engine, kinds):
    cohort = make_cohort(runs_of(kinds), engine)
    parts = {k: v.to("meta") if torch.is_tensor(v) else v for k, v in vars(cohort).items()}
    parts["state"] = type(cohort.state)(*(tensor.to("meta") for tensor in cohort.state))
    log = train_step(type(cohort)(**parts), torch.tensor(0, device="meta"))
    assert log.shape == (len(kinds), 4)


def test_adam_is_pytorchs():
    torch.manual_seed(0)
    theirs = torch.randn(1, 9, requires_grad=True)
    ours, mean, square = theirs.detach().clone(), torch.zeros(1, 9), torch.zeros(1, 9)
    optimiser = torch.optim.Adam([theirs], lr=0.1)
    for step in range(5):
        theirs.grad = torch.randn(1, 9)
        optimiser.step()
        adam(ours, mean, square, theirs.grad, torch.tensor([[0.1]]), torch.tensor(step))
    torch.testing.assert_close(ours, theirs.detach())


@pytest.mark.parametrize("agents", ["penalty", "impatient"])
def test_the_mean_gradient_is_that_of_the_expected_cost(engine, agents):
    game = {"n_inputs": 3, "alphabet": 3, "max_len": 3, "speaker_hidden": 3, "listener_hidden": 3}
    no_bonus = {"speaker_entropy": 0.0, "listener_entropy": 0.0}
    cohort = make_cohort([small_run(**game, **no_bonus, agents=agents, batch_size=8192)], engine)
    cohort.state.weights.mul_(2)
    flat = cohort.state.weights.clone().requires_grad_()
    speaker, listener = (under(n, cohort.layout.unpack(flat)) for n in ("speaker", "listener"))
    h0 = linear(speaker, "to_h", torch.eye(3)[None])

    expected_cost = 0
    for message in [(0, 0), *itertools.product([1, 2], [0, 1, 2])]:
        given = torch.tensor([[[*message, 0]] * 3])
        speech = speak(h0, 0 * h0, speaker_of(speaker), 3, "reference", given=given, force_end=True)
        length = int(speech.lengths[0, 0])
        states = hear(listener, *speech[:2], "reference", every_state=True)[:, 0, :length]
        surprise = -linear(listener, "out", states).log_softmax(2)[0]  # [position, input]
        cost = surprise.mean(0) if agents == "impatient" else surprise[-1] + 0.5 * length
        expected_cost += (torch.tensor([6, 3, 2]) / 11 * speech.log_prob[0].exp() * cost).sum()
    (exact,) = torch.autograd.grad(expected_cost, flat)

    samples = torch.cat([gradient_at(cohort, step)[1] for step in range(61)][1:])
    error, standard_error = samples.mean(0) - exact[0], samples.std(0) / 60**0.5
    assert (error.abs() <= 5 * standard_error + 1e-7).all()
    assert error.norm() < 0.05 * exact.norm()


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
def test_the_loss_worked_by_hand(agents, alpha, bonus):
    def four(value):
        return torch.full((1, 4), value, dtype=torch.float64)

    values = torch.tensor([choices_of(small_run(agents=agents).settings)], dtype=torch.float64)
    speech = Speech(None, four(3), four(-2), four(1.5), None)
    guesses = Guesses(four(0.7), four(0.2), torch.tensor([[1.0, 1, 1, 0]]))
    log, cost = objective(speech, guesses, four(0.4)[:, :1], Choices(*values.split(1, dim=1)))
    assert cost.item() == pytest.approx(0.7 + 3 * alpha, rel=1e-12)
    assert log.loss.item() == pytest.approx(0.7 - 2 * (0.3 + 3 * alpha) - 2 * 0.5 - bonus * 0.2)


def test_the_impatient_loss_keeps_no_logits_for_its_backward_pass(engine):
    cohort = make_cohort([small_run(agents="impatient", n_inputs=131)], engine)
    weights = cohort.layout.unpack(cohort.state.weights.requires_grad_())
    inputs, saved = torch.arange(21)[None], []
    speech = name(under("speaker", weights), inputs, 5, "native")
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: saved.append(t.shape) or t, lambda t: t
    ):
        guess(under("listener", weights), speech, inputs, True, "native")
    assert saved
    assert not [shape for shape in saved if 131 in shape]
