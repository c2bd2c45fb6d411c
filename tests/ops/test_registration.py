import pytest
import torch

from repro.ops.selfcheck import Sizes
from repro.ops.uniform import make_keys
from tests.ops.problems import Problem
from tests.ops.test_draws import population

SIZES = Sizes(runs=2, batch=5, max_len=4, hidden=7, alphabet=3)


@pytest.fixture(autouse=True)
def _filled_memory():
    """A tape's unused bytes must be alike for two calls to compare equal; this mode fills them."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("keep_logits", [False, True])
def test_speak_passes_opcheck(device, keep_logits):
    p = Problem(SIZES, device)
    arguments = p.h0, p.c0, *p.speaker, p.uniforms, None, 4, False, keep_logits, True
    assert set(torch.library.opcheck(torch.ops.repro.speak, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("every_state", [False, True])
def test_listen_passes_opcheck(device, every_state):
    p = Problem(SIZES, device)
    arguments = p.symbols, p.lengths, *p.listener, every_state, True
    assert set(torch.library.opcheck(torch.ops.repro.listen, arguments).values()) == {"SUCCESS"}


def test_the_draws_pass_opcheck(device):
    stream = make_keys("ab", device), torch.tensor(1, device=device), 0
    for op, arguments in [
        (torch.ops.repro.uniform, (*stream, 9)),
        (torch.ops.repro.sample_episodes, (*stream, *population(device), 6, 2)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}
