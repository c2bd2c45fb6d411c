import errno
import gzip
import os

import pytest

from repro.errors import ReproError
from repro.records.store import Store
from tests.records.made_up import made_up


def test_a_record_comes_back_whole(tmp_path):
    store, record = Store(tmp_path), made_up(baseline=True, learning_rate=1.0, epochs=1)
    store.add(record)
    (found,) = store.records()
    assert found == record
    assert list(map(type, found.settings.values())) == list(map(type, record.settings.values()))


def test_a_failed_write_names_the_file_and_leaves_the_old_one(tmp_path, monkeypatch):
    store, record = Store(tmp_path), made_up()
    store.add(record)

    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ReproError, match=f"cannot write .*{record.id}.*No space left"):
        store.add(made_up(metrics={"ce": 0.1}))
    assert store.records() == [record]
    assert len(list((tmp_path / "records").iterdir())) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is damaged"),
        (b"not gzip", "is damaged"),
        (gzip.compress(b"{}" * 99)[:20], "is damaged"),
        (gzip.compress(b'{"format": 1}'), "is damaged"),
        (gzip.compress(b'{"format": 3}'), "has format 3"),
    ],
)
def test_an_unreadable_record_is_named(tmp_path, content, message):
    (tmp_path / "records").mkdir()
    (tmp_path / "records/abc.json.gz").write_bytes(content)
    with pytest.raises(ReproError, match=f"abc.json.gz {message}"):
        Store(tmp_path).records()


def test_a_copy_of_a_record_is_not_another_run(tmp_path):
    store, record = Store(tmp_path), made_up()
    store.add(record)
    (tmp_path / "records/copy.json.gz").write_bytes(store.record_path(record.id).read_bytes())
    assert store.records() == [record]


def test_a_run_has_one_claimant_at_a_time(tmp_path):
    store = Store(tmp_path)
    with store.claim("a") as first, store.claim("a") as second, store.claim("b") as other:
        assert (first, second, other) == (True, False, True)
        assert store.claimed() == ["a", "b"]
    assert store.claimed() == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"ce":0.95', '"ce":7.5', "its ce is 7.5, outside 0 to 1"),
        ("[0.5,0.95]", "[-3,0.95]", "its ce is -3"),
        ('"ce":0.95', '"ce":0.99', "its ce is not that of epoch 2"),
        ('"reported_epoch":2', '"reported_epoch":3', "it has no epoch 3"),
    ],
)
def test_an_edited_record_is_refused_by_name(tmp_path, old, new, message):
    store, record = Store(tmp_path), made_up()
    store.add(record)
    edited = record.model_dump_json().replace(old, new)
    store.record_path(record.id).write_bytes(gzip.compress(edited.encode()))
    with pytest.raises(ReproError, match=rf"{record.id}.json.gz is damaged \({message}"):
        store.records()


def test_a_record_under_another_runs_name_is_refused(tmp_path):
    store, record, other = Store(tmp_path), made_up(), "0123456789abcdef"
    store.add(record)
    store.record_path(other).write_bytes(store.record_path(record.id).read_bytes())
    with pytest.raises(ReproError, match=f"{other}.json.gz is damaged .it holds another run"):
        store.records()
    store.add(record.model_copy(update={"id": other}))
    with pytest.raises(ReproError, match=f"{other}.json.gz hold the same run"):
        store.records()
