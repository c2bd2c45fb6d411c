import pytest
import torch
from scipy import stats

from repro.ops.episodes import Categories, sample_episodes
from repro.ops.native import check_faults
from repro.ops.uniform import make_keys, philox, uniform


def population(device, runs=2):
    """Four categories of 1, 2, 3 and 5 pictures; picture 10 c + i is in category c."""
    generator = torch.Generator().manual_seed(0)
    distractor_weights = torch.rand(runs, 4, 4, generator=generator) + 0.2
    distractor_weights[:, :, 0] = 0
    return Categories(
        torch.tensor([[1.0, 0.0, 2.0, 5.0]] * runs, device=device),
        distractor_weights.to(device),
        (10 * torch.arange(4)[:, None] + torch.arange(5)).repeat(runs, 1, 1).int().to(device),
        torch.tensor([[1, 2, 3, 5]] * runs, dtype=torch.int32, device=device),
    )


def draw(people, backend, batch, distractors=1):
    device = people.sizes.device
    keys, step = make_keys(range(len(people.sizes)), device), torch.tensor(3, device=device)
    return sample_episodes(keys, step, 0, people, batch, distractors, backend)


def fits(samples, weights):
    counts = torch.bincount(samples.flatten().cpu(), minlength=len(weights))
    weights = torch.as_tensor(weights).double().cpu()
    possible = weights > 0
    expected = weights[possible] / weights.sum() * counts.sum()
    return not counts[~possible].any() and stats.chisquare(counts[possible], expected).pvalue > 1e-3


def test_philox_gives_random123s_known_answer():
    counter = torch.tensor([0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344]).unbind()
    key = torch.tensor([0xA4093822, 0x299F31D0]).unbind()
    assert [int(x) for x in philox(counter, key)] == [
        0xD16CFE09,
        0x94FDCCEB,
        0x5001E420,
        0x24126EA1,
    ]


@pytest.mark.parametrize("count", [1, 7, 1031])
@pytest.mark.parametrize("step", [0, 12345, 2**40 + 1])
def test_uniforms_are_the_references_exactly(device, count, step):
    inputs = make_keys("abc", device), torch.tensor(step, device=device), 2, count
    assert torch.equal(uniform(*inputs, "native"), uniform(*inputs, "reference"))


def test_streams_are_uniform_and_unrelated(device):
    keys = make_keys("ab", device)
    streams = torch.cat(
        [
            uniform(keys, torch.tensor(step, device=device), purpose, 5000, "native")
            for step, purpose in [(0, 0), (1, 0), (0, 1)]
        ]
    ).cpu()
    assert stats.kstest(streams.flatten(), "uniform").pvalue > 1e-3
    assert (streams.corrcoef() - torch.eye(6)).abs().max() < 0.06


@pytest.mark.parametrize(("batch", "distractors"), [(1, 1), (301, 1), (17, 6)])
def test_episodes_are_the_references_exactly(device, batch, distractors):
    both = (draw(population(device), b, batch, distractors) for b in ("native", "reference"))
    assert all(map(torch.equal, *both))


@pytest.mark.parametrize("backend", ["native", "reference"])
def test_episodes_follow_their_weights(device, backend):
    people = population(device)
    categories, pictures = draw(people, backend, 8000, distractors=2)
    assert torch.equal(pictures // 10, torch.cat([categories[..., :1], categories], dim=2))
    for run in range(2):
        target = categories[run, :, 0]
        assert fits(target, people.target_weights[run])
        for category in 0, 2, 3:
            weights = people.distractor_weights[run, category].clone()
            weights[category] = 0
            assert fits(categories[run, target == category, 1:], weights)
        original, shown = (pictures[run, target == 3, :2] % 10).T
        assert fits(5 * original + shown, [1] * 25)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("target_weights", 0, "weights must be"),
        ("target_weights", -1, "weights must be"),
        ("distractor_weights", torch.nan, "weights must be"),
        ("distractor_weights", torch.inf, "weights must be"),
        ("sizes", 0, "size outside"),
        ("sizes", 6, "size outside"),
    ],
)
def test_a_bad_population_is_refused(device, field, value, message):
    people = population(device)
    getattr(people, field)[1] = value
    with pytest.raises(RuntimeError, match=message):  # noqa: PT012  CUDA reports late
        draw(people, "native", 4)
        check_faults(device)
