"""Small cases with known right values."""

from collections import Counter

import numpy as np
import pytest
import torch

from repro.agents import Message
from repro.agents.transformer import positions
from repro.errors import InputError
from repro.games.objects import channel
from repro.games.objects.split import evaluated, held_out_by
from repro.study.grid import load_study
from repro.train.assembly import named_weights
from tests.games.objects.small import ROWS, runs_of, write_table, write_vectors
from tests.ops.problems import assert_close
from tests.train.helpers import cohort_of, train


def game_and_draw(engine, seeds=1, **settings):
    cohort = cohort_of(runs_of(seeds, **settings), engine)
    return cohort.game, cohort._draw("play", 0)


def message_of(*rows, lengths):
    return Message(torch.tensor([rows]), torch.tensor([lengths]), *torch.zeros(2, 1, len(rows)))


def test_a_relaxed_message_ends_at_each_step_by_its_chance():
    ends = torch.tensor([0.5, 0.5, 1]).expand(1, 3, 3)
    assert channel.expected(torch.eye(3)[None], ends).tolist() == [[0.5, 0.25, 0.25]]
    assert channel.expected(torch.tensor([[[1.0, 2, 3]]]), ends[:, :1]).item() == 1.75


def test_the_temperature_cools_by_epoch_to_its_floor_even_across_a_restart(engine):
    runs = runs_of(channel="gumbel", temperature=2.0, temperature_decay=0.5, min_temperature=0.3)
    found = []
    for epoch in range(5):
        (cohort := cohort_of(runs, engine)).take_steps(epoch * 6, 1)
        found.append(cohort.game.temperature.item())
    assert found == pytest.approx([2, 1, 0.5, 0.3, 0.3])


def test_noise_replaces_symbols_and_spares_end_marks(either_engine):
    _, draw = game_and_draw(either_engine)
    message, always = message_of([1, 2, 0], [1, 2, 1], lengths=[3, 3]), torch.ones(1, 1)
    heard = channel.with_noise(message, 3, always, draw("noise")).symbols
    assert heard.tolist() == [[[2, 1, 0], [2, 1, 2]]]
    one_hots = torch.nn.functional.one_hot(message.symbols).float()
    assert torch.equal(
        channel.mixtures_with_noise(one_hots, always, draw("noise")).argmax(3), heard
    )


@pytest.mark.parametrize("kind", ["reinforce", "gumbel"])
def test_no_noise_is_the_clean_run_even_beside_a_noisy_one(engine, tmp_path, kind):
    clean, noisy = (runs_of(channel=kind, noise=noise)[0] for noise in (0.0, 0.5))
    first, second = train([clean, noisy], engine, tmp_path / "both")
    assert train([clean], engine, tmp_path) == [first] != [second]


def test_reinforce_scores_what_was_sent(engine):
    """With no cost that depends on the message, noise can change nothing for the sender."""
    gradients = []
    for noise in 0.0, 1.0:
        game, draw = game_and_draw(engine, noise=noise)
        game.receivers.agent.categories.flat.data.zero_()
        loss = game.play(draw)["loss"].sum()
        gradients += torch.autograd.grad(loss, game.senders.agent.flat)
    assert torch.equal(*gradients)
    assert gradients[0].any()


def test_three_distractors_fill_a_world_of_four_and_a_tie_gets_its_share(either_engine):
    game, draw = game_and_draw(either_engine, values=2, distractors=3)
    rows, shown = game.pool.episodes(game.pool.places(draw("objects"), 50), draw)
    assert torch.equal(rows, shown[..., 0])
    assert shown.sort(2).values.unique(dim=1).tolist() == [[[0, 1, 2, 3]]]
    listener, states = game.receivers.agent, torch.randn(1, 50, 1, 16)
    scores = game.world.scores(listener, states, shown)
    assert torch.equal(game.world.scores(listener, states, shown.flip(2)), scores.flip(3))
    listener.categories.flat.data.zero_()
    assert game.evaluate(draw).metrics["accuracy"].item() == 0.25
    with pytest.raises(InputError, match="distractors = 4, and a target has only 3 other"):
        game_and_draw(either_engine, values=2, distractors=4)


def test_a_class_target_is_another_object_and_distractors_are_of_other_classes(engine, tmp_path):
    data = write_vectors(tmp_path, count=60, classes=4)
    game, draw = game_and_draw(engine, 2, data=data, target="class", distractors=20, held_out=0.3)
    rows, shown = game.pool.episodes(game.pool.places(draw("objects"), 500), draw)
    assert (shown[..., 0] != rows).all()
    assert ((shown % 4 == rows[..., None] % 4) == (torch.arange(21) == 0)).all()
    for own, held_out in zip(shown, game.examiner.is_held_out, strict=True):
        assert own.unique().tolist() == torch.arange(60)[~held_out].tolist()


def test_a_class_of_two_is_never_left_to_be_its_own_target(engine, tmp_path):
    data = write_vectors(tmp_path, count=60, classes=30)
    game, draw = game_and_draw(engine, data=data, target="class")
    rows, shown = game.pool.episodes(game.pool.places(draw("objects"), 500), draw)
    assert ((shown[..., 0] - rows).abs() == 30).all()
    with pytest.raises(InputError, match="two objects of each, and not: 29"):
        runs_of(data=write_vectors(tmp_path, count=59, classes=30), target="class")


def test_by_default_a_studys_largest_population_sets_its_epochs():
    given = {"name": "s", "game": "objects", "axes": {"receivers": [1, 3]}}
    assert [run.epochs for run in load_study(given).runs] == [90, 90]
    assert [run.epochs for run in load_study(given, ["epochs=30"]).runs] == [30, 30]


def test_a_study_has_one_task_unless_it_says_otherwise(tmp_path):
    data = write_table(tmp_path, "colour,shape,class")
    runs = runs_of(data=data, axes={"target": ["object", "class"]})
    assert {run.settings.task for run in runs} == {"discriminate"}


@pytest.mark.parametrize("seed", range(4))
def test_a_sample_gives_the_commonest_objects_their_weight(seed):
    frequencies, is_held_out = 1 / np.arange(1, 20_001), np.arange(20_000) % 10 == 9
    rows, stands_for = evaluated(is_held_out, frequencies, 4096, seed)
    assert (len(rows), stands_for.sum()) == (4096, pytest.approx(20_000))
    weights, true = stands_for * frequencies[rows] * ~is_held_out[rows], frequencies[~is_held_out]
    assert weights[rows < 9].sum() / weights.sum() == pytest.approx(
        true[:9].sum() / true.sum(), rel=0.02
    )


def test_objects_come_by_their_frequency_and_a_files_split_is_kept(engine, tmp_path):
    rows = [("a", "x", 6, "train"), ("b", "x", 9, "test"), ("a", "y", 2, "train")]
    game, draw = game_and_draw(engine, data=write_table(tmp_path, "p,q,frequency,split", rows))
    drawn = Counter(
        game.pool.episodes(game.pool.places(draw("objects"), 4000), draw)[0][0].tolist()
    )
    assert drawn.keys() == {0, 2}
    assert drawn[0] == pytest.approx(3000, abs=100)


@pytest.mark.parametrize("seed", range(5))
def test_held_out_combinations_are_whole_and_leave_every_value_seen(tmp_path, seed):
    (run,) = runs_of(data=write_table(tmp_path), split="combinations", held_out=0.5)
    is_held_out = held_out_by(run.settings, run.settings.objects, seed)
    unseen, seen = (
        {row[:2] for row in np.array(ROWS, object)[side].tolist() for row in [tuple(row)]}
        for side in (is_held_out, ~is_held_out)
    )
    assert (len(unseen), len(seen)) == (15, 15)
    assert [len(set(values)) for values in zip(*seen, strict=True)] == [6, 5]


def test_objects_that_differ_only_in_class_are_held_out_together(tmp_path):
    data = write_table(tmp_path, "colour,shape,class")
    (run,) = runs_of(data=data, target="class")
    is_held_out = held_out_by(run.settings, run.settings.objects, 0).reshape(30, 3)
    assert sorted(is_held_out.sum(1)) == [0] * 27 + [3] * 3
    (run,) = runs_of(data=data, split="classes")
    with pytest.raises(InputError, match="looks the same as one that is"):
        held_out_by(run.settings, run.settings.objects, 0)


def test_held_out_classes_are_whole(tmp_path):
    (run,) = runs_of(data=write_vectors(tmp_path, count=90), split="classes")
    objects = run.settings.objects
    is_held_out = held_out_by(run.settings, objects, 0)
    assert (is_held_out.sum(), len(set(objects.classes[is_held_out]))) == (9, 3)


def test_pairs_are_equally_likely_and_follow_the_seed(engine):
    cohort = cohort_of(runs_of(2, senders=2, receivers=3, hidden=1, batch_size=1), engine)
    game, pairs = cohort.game, []
    for step in range(6000):
        cohort.take_steps(step, 1)
        pairs.append((3 * game.senders.seated + game.receivers.seated)[:, 0])
    first, second = torch.stack(pairs, dim=1)
    assert (first.bincount() - 1000).abs().max() <= 116
    assert not torch.equal(first, second)
    assert game.receivers.ages[0].tolist() == (first % 3).bincount().tolist()


def test_an_idle_agent_does_not_move(either_engine):
    cohort = cohort_of(runs_of(senders=2), either_engine)
    descent, sat_out = cohort.descents["senders.agent.flat"], 0
    for step in range(6):
        before = torch.stack(descent[:3]).view(3, 2, -1)
        cohort.take_steps(step, 1)
        after, seated = torch.stack(descent[:3]).view(3, 2, -1), int(cohort.game.senders.seated)
        assert torch.equal(before[:, 1 - seated], after[:, 1 - seated])
        assert not any(map(torch.equal, before[:, seated], after[:, seated]))
        sat_out += bool(before[1, 1 - seated].any())
    assert sat_out


def test_a_second_seating_within_a_step_is_refused(engine):
    game, draw = game_and_draw(engine, senders=2)
    inputs = game.world.inputs(torch.arange(4)[None])
    loss = sum(game.senders.seat(n)(inputs, draw("symbols")).log_prob.sum() for n in range(2))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def weights_of(game, name):
    return torch.cat([x.flatten() for n, x in named_weights(game, 0).items() if n.startswith(name)])


def test_a_pupil_has_fresh_weights_and_a_fresh_optimiser(either_engine):
    cohort = cohort_of(runs_of(generations=2, learning_rate=0.01), either_engine)
    game, first = cohort.game, weights_of(cohort.game, "senders")
    cohort.take_steps(0, 12)
    elder = weights_of(game, "senders")
    cohort._start_epoch(2)
    pupil = weights_of(game, "senders")
    assert torch.equal(weights_of(game, "elders"), elder)
    assert max(abs(np.corrcoef(pupil, other)[0, 1]) for other in (first, elder)) < 0.15
    cohort.take_steps(12, 1)
    moves = (weights_of(game, "senders") - pupil).abs()
    assert moves[moves > 0].median().item() == pytest.approx(0.01, rel=0.01)  # Adam's first step
    assert moves.max() < 0.0101


def test_receivers_are_reset_in_turn(engine):
    cohort = cohort_of(runs_of(receivers=2, reset_every=2, epochs=9), engine)
    reset = []
    for epoch in range(7):
        cohort.take_steps(6 * epoch, 6)
        before = [
            weights_of(cohort.game, name) for name in ("receivers.0", "receivers.1", "senders")
        ]
        cohort._start_epoch(epoch + 1)
        after = [
            weights_of(cohort.game, name) for name in ("receivers.0", "receivers.1", "senders")
        ]
        reset.append([n for n in range(3) if not torch.equal(before[n], after[n])])
    assert reset == [[], [0], [], [1], [], [0], []]


def test_positions_are_interleaved_sinusoids():
    assert positions(2, 4)[1].tolist() == pytest.approx(
        [0.841471, 0.540302, 0.01, 0.99995], abs=1e-6
    )


def test_a_transformer_hears_order_and_nothing_after_the_end(either_engine):
    game, _ = game_and_draw(either_engine, cell="transformer", max_len=4, precision="float32")
    rows = [1, 2, 0, 0], [1, 2, 0, 7], [2, 1, 0, 0], [0, 0, 0, 0]
    states = game.receivers.agent.reader(message_of(*rows, lengths=[3, 3, 3, 1]))[0]
    assert torch.equal(states[0], states[1])
    assert not torch.allclose(states[0], states[2], atol=1e-3)
    assert states.isfinite().all()


def test_a_transformers_sampled_log_probabilities_are_those_of_the_whole_message(either_engine):
    settings = {"cell": "transformer", "layers": 2, "alphabet": 3, "precision": "float32"}
    game, draw = game_and_draw(either_engine, **settings)
    sender, inputs = game.senders.agent, game.world.inputs(torch.arange(16)[None])
    message = sender(inputs, draw("symbols"))
    assert_close(sender(inputs, given=message.symbols)[:4], message[:4])
    fed = torch.nn.functional.pad(sender.transformer.embed(message.symbols[..., :-1]), (0, 0, 1, 0))
    logits = sender.out(sender.transformer(fed + sender.start(inputs)[:, :, None], [[], []]))
    each = logits.log_softmax(3).gather(3, message.symbols[..., None])[..., 0]
    assert_close(
        [(each * (torch.arange(3) < message.lengths[..., None])).sum(2)], [message.log_prob]
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vocab_size": 5}, "did you mean alphabet"),
        ({"sender_entropy_coeff": 0.1}, "did you mean entropy"),
        ({"mode": "gs"}, "did you mean channel"),
        ({"target": "class"}, "needs data with labels"),
        ({"attributes": 9, "values": 10}, "2 to 2,000,000 distinct objects"),
        ({"cell": "transformer", "heads": 5}, "heads must divide"),
        ({"held_out": 0.99}, "leaves none"),
        ({"split": "combinations", "held_out": 0.9}, "leave some value unseen"),
        ({"axes": {"temperature": [1.0, 2.0]}}, "temperature has no effect"),
    ],
)
def test_what_cannot_work_is_refused_by_name(engine, settings, message):
    with pytest.raises(InputError, match=message):
        game_and_draw(engine, **settings)
