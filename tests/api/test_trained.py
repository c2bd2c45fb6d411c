"""load_agents gives back the agents that the record describes."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from repro.api import InputError, load_agents, run_study
from repro.records.store import Store
from tests.games.objects.small import ROWS, clusters, study, write_table, write_vectors
from tests.study.small import write_study
from tests.study.test_lengthening import ZIPF, naming
from tests.train.guide import blocks

LEARNS = {"steps_per_epoch": 300, "cell": "gru", "batch_size": 128, "hidden": 32, "held_out": 0.0}


def trained(given, folder, settings=None):
    run_study(given, folder, settings)
    records = sorted(Store(folder / "s").records(), key=lambda record: record.seed)
    return [(load_agents(folder / "s", record.id), record.outcome) for record in records]


def assert_says_its_lexicon(agents, outcome, inputs=lambda meanings: meanings):
    meanings, messages, _ = zip(*outcome.lexicon.entries, strict=True)
    said = agents.sender(inputs(torch.tensor(meanings)))
    rows = zip(said.symbols.tolist(), said.lengths.tolist(), strict=True)
    assert [row[:length] for row, length in rows] == list(messages)
    return said, torch.tensor(meanings)


@pytest.mark.parametrize("change", [{}, {"cell": "transformer"}, {"fixed_length": True}], ids=str)
def test_a_tables_agents_take_labels_or_numbers_and_need_no_data(engine, tmp_path, change):
    run_id = run_study(study(data=write_table(tmp_path), **LEARNS | change), tmp_path)["id"][0]
    (tmp_path / "table.csv").unlink()
    agents, (record,) = load_agents(tmp_path / "s", run_id), Store(tmp_path / "s").records()
    said, meanings = assert_says_its_lexicon(agents, record.outcome)
    accuracy = (agents.receiver.guess(said) == meanings).all(1).double().mean()
    assert accuracy.item() == pytest.approx(record.outcome.metrics["accuracy"])
    table = pd.DataFrame(sorted(ROWS), columns=["Colour", "shape", "size"])
    assert torch.equal(agents.sender(table).symbols, said.symbols)
    assert agents.describe(dict(table.iloc[0])) == [s for s in said.symbols[0].tolist() if s]
    with pytest.raises(InputError, match="colour is 'pink'"):
        agents.sender(table.assign(Colour="pink"))
    with pytest.raises(InputError, match="takes no candidates"):
        agents.receiver(said, meanings)


def test_agents_of_vectors_take_them_unscaled_and_pair_across_runs(engine, tmp_path):
    given = study(2, data=write_vectors(tmp_path, count=300, classes=10), **LEARNS, epochs=6)
    (first, _), (second, _) = trained(given, tmp_path)
    vectors = clusters(300, classes=10)[0].reshape(60, 5, -1)
    said = first.sender(vectors[:, 2])
    own, other = ((a.receiver.guess(said, vectors) == 2).float().mean() for a in (first, second))
    assert own > 0.7 > 0.45 > other
    shared = first.receiver(said, vectors[0]).softmax(1)[0].tolist()
    assert first.choose(first.describe(vectors[0, 2]), vectors[0]) == pytest.approx(shared)


def test_quantities_are_guessed_in_their_own_units(engine, tmp_path):
    rows = [("ab"[n % 2], 1000 + 37.5 * n) for n in range(20)]
    given = study(data=write_table(tmp_path, "kind,grams", rows), **LEARNS, epochs=6)
    ((agents, _),) = trained(given, tmp_path)
    table = pd.DataFrame(rows, columns=["kind", "grams"])
    assert np.abs(agents.receiver(agents.sender(table))[:, 2].numpy() - table["grams"]).mean() < 100


def test_each_message_may_have_its_own_rows_as_candidates(engine, tmp_path):
    ((agents, _),) = trained(study(data=write_table(tmp_path), distractors=2), tmp_path)
    rows = [dict(zip(["colour", "shape", "size"], row, strict=True)) for row in ROWS]
    both = agents.receiver([[1], [2]], [rows[:3], rows[3:6]])
    assert torch.equal(both[1], agents.receiver([[2]], rows[3:6])[0])


def test_each_member_of_a_population_is_its_own_agent(engine, tmp_path):
    ((agents, outcome),) = trained(study(senders=2, receivers=3, **LEARNS), tmp_path)
    _, meanings = assert_says_its_lexicon(agents, outcome)
    for number, sender in enumerate(agents.senders):
        right = [
            (r.guess(sender(meanings)) == meanings).all(1).sum() / 16 for r in agents.receivers
        ]
        assert right == pytest.approx(outcome.series[f"cross_play/{number}"])


def test_zipf_agents_sample_by_torchs_generator(engine, tmp_path):
    ((agents, outcome),) = trained(ZIPF, tmp_path, {"steps_per_epoch": 20})
    said, ranks = assert_says_its_lexicon(agents, outcome, lambda meanings: meanings[:, 0])
    accuracy = (agents.receiver.guess(said) == ranks[:, 0]).double().mean()
    assert accuracy.item() == pytest.approx(outcome.metrics["accuracy"])
    samples = []
    for seed in 0, 0, 1:
        torch.manual_seed(seed)
        samples.append(agents.sender([11] * 200, sample=True).symbols.tolist())
    assert samples[0] == samples[1] != samples[2]
    assert isinstance(agents.sender, torch.nn.Module)
    with pytest.raises(InputError, match="each from 1 to 7"):
        agents.receiver([[8]])


def test_signaling_agents_take_batches_of_pictures(engine, tmp_path):
    settings = {"name": "s", "seeds": 1, "pretraining": "none", "baseline": True}
    ((agents, _),) = trained(write_study(tmp_path), tmp_path, settings)
    pictures = np.random.default_rng(0).integers(256, size=(3, 2, 16, 16, 3), dtype=np.uint8)
    said = agents.sender(pictures[:, 0])
    for row, own in zip(agents.receiver(said, pictures).softmax(1), pictures, strict=True):
        assert agents.choose(agents.describe(own[0]), own) == pytest.approx(row.tolist(), abs=1e-5)


def test_an_own_games_code_is_found_only_if_this_user_ran_it(engine, tmp_path, monkeypatch):
    ((agents, outcome),) = trained(naming(tmp_path), tmp_path, {"epochs": 2})
    assert_says_its_lexicon(agents, outcome)
    (record,), moved = Store(tmp_path / "s").records(), tmp_path / "moved.py"
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path / "another"))
    with pytest.raises(InputError, match=r"naming\.py:Naming: give that file as game=PATH"):
        load_agents(tmp_path / "s", record.id)
    shutil.copy(tmp_path / "naming.py", moved)
    assert_says_its_lexicon(load_agents(tmp_path / "s", record.id, moved), outcome)
    moved.write_text(moved.read_text() + "x = 1\n")
    with pytest.raises(InputError, match="not the code that trained it"):
        load_agents(tmp_path / "s", record.id, moved)
    moved.write_text("raise SystemExit")
    with pytest.raises(InputError, match="give that file as game=PATH"):
        load_agents(tmp_path / "s", record.id)


def test_ordinary_modules_come_back_too(engine, tmp_path):
    (tmp_path / "pointing.py").write_text(blocks("games.md", "python")[1])
    given = {"name": "s", "game": f"{tmp_path}/pointing.py:Pointing", "settings": {"epochs": 2}}
    ((agents, outcome),) = trained(given, tmp_path)
    vectors = torch.randn(2000, 4, 3, generator=torch.Generator().manual_seed(0))
    accuracy = (agents.receiver.guess(agents.sender(vectors[:, 0]), vectors) == 0).float().mean()
    assert accuracy.item() == pytest.approx(outcome.metrics["accuracy"], abs=0.06)
    assert accuracy > 0.5
