import numpy as np
import pytest
import torch

from repro.games.zipf import untrained
from repro.games.zipf.settings import Channel
from repro.language import codes
from repro.ops.layout import Layout


@pytest.mark.parametrize("alphabet", [5, 40])
def test_untrained_speakers_type_like_monkeys_at_full_size(engine, alphabet):
    channel = Channel(alphabet=alphabet)
    pairs = [untrained.untrained_codes(channel, 100, [0, i], engine) for i in range(12)]
    assert all(len(set(unique)) == 1000 for _, unique in pairs)
    free, unique = np.mean([[codes.lengths_of(code) for code in pair] for pair in pairs], axis=0)
    monkeys = np.mean([codes.lengths_of(c) for c in codes.monkey_codes(1000, alphabet, 30)], axis=0)
    assert free.mean() == pytest.approx(alphabet * (1 - (1 - 1 / alphabet) ** 30), rel=0.05)
    assert unique.mean() == pytest.approx(monkeys.mean(), rel=0.05)
    assert unique[:50].mean() == pytest.approx(monkeys[:50].mean(), rel=0.1)


def test_a_first_message_is_kept_unless_another_input_took_it(engine):
    first, unique = untrained.untrained_codes(Channel(n_inputs=30, alphabet=3), 100, [0], engine)
    assert first != unique
    assert set(first) <= set(unique)


def test_the_listener_distance_is_that_of_pytorchs_lstm(engine, monkeypatch):
    made, real = [], Layout.unpack
    monkeypatch.setattr(Layout, "unpack", lambda *a: made.append(real(*a)) or made[-1])
    code = [(), (1, 2), (3, 3, 1)]
    ours = untrained.listener_distance([code], 1, "native")

    w, lstm = {name: weight[0] for name, weight in made[-1].items()}, torch.nn.LSTM(10, 100)
    theirs = w["input.weight"].T, w["w_hh"].T, w["input.bias"], w["b_hh"]
    lstm.load_state_dict(dict(zip(lstm.state_dict(), theirs, strict=True)))
    a, b, c = (lstm(w["embedding"][[*message, 0]])[0][-1].detach() for message in code)
    assert ours == pytest.approx(float((a - b).norm() + (a - c).norm() + (b - c).norm()) / 3, 1e-4)
