import pytest
import torch
from torch import nn

from repro.api import FusedReceiver, FusedSender, InputError
from repro.ops.backend import threads
from tests.ops.problems import EACH_CELL, assert_close


class Agent(nn.Linear):
    def forward(self, x, *_):
        return super().forward(x)


def with_gradients(outputs, module):
    return [
        *outputs,
        *torch.autograd.grad(sum(x.square().sum() for x in outputs), module.parameters()),
    ]


@EACH_CELL
@pytest.mark.parametrize("cores", [1, 3])
def test_the_sender_is_its_own_layers_in_a_loop(device, cell, cores):
    torch.manual_seed(0)
    sender, x = (
        FusedSender(Agent(2, 9), 4, 3, 9, 5, cell=cell).to(device),
        torch.randn(200, 2).to(device),
    )
    with threads(cores):
        symbols, *scores = sender(x, None)
    assert [list(own.shape) for own in (symbols, *scores)] == [[200, 6]] * 3
    assert not symbols[:, -1].any()

    h = sender.agent(x)
    state, fed = (
        (h, torch.zeros_like(h)) if cell == "lstm" else h,
        sender.sos_embedding.expand(200, -1),
    )
    steps, live = [], torch.ones(200, device=device)
    for symbol in symbols[:, :5].T:
        state = sender.cells[0](fed, state)
        logits = sender.hidden_to_output(state[0] if cell == "lstm" else state)
        policy = torch.distributions.Categorical(logits=logits)
        steps.append(torch.stack([policy.log_prob(symbol), policy.entropy()]) * live)
        fed, live = sender.embedding(symbol), live * (symbol != 0)
    plain = nn.functional.pad(torch.stack(steps, dim=2), (0, 1))
    assert_close(with_gradients(scores, sender), with_gradients(plain, sender))
    assert torch.equal(sender.eval()(x)[0], sender(x)[0])


@EACH_CELL
def test_the_receiver_is_its_own_layer_at_each_messages_end(device, cell):
    receiver = FusedReceiver(Agent(9, 2), 4, 3, 9, cell=cell.upper()).to(device)
    message = torch.tensor([[1, 2, 3], [0, 3, 3], [2, 0, 1]], device=device)
    output, log_prob, entropy = receiver(message)
    states = receiver.encoder.cell(receiver.encoder.embedding(message))[0]
    plain = receiver.agent(states[range(3), [2, 0, 1]])
    assert_close(with_gradients([output], receiver), with_gradients([plain], receiver))
    assert log_prob.tolist() == entropy.tolist() == [0] * 3
    assert torch.equal(receiver(message, None, None, torch.tensor([3, 1, 2]))[0], output)


def test_what_cannot_be_fused_is_refused(engine):
    with pytest.raises(InputError, match="one layer"):
        FusedSender(Agent(2, 9), 4, 3, 9, 5, num_layers=2)
    with pytest.raises(InputError, match=r"must give \[batch, 9\]"):
        FusedSender(Agent(2, 8), 4, 3, 9, 5)(torch.ones(3, 2))
    with pytest.raises(InputError, match="must be integers"):
        FusedReceiver(Agent(9, 2), 4, 3, 9)(torch.ones(2, 3, 4))
