"""Messages at every k-th epoch."""

import logging
from collections import Counter

import pytest

from repro.analysis.output import as_csv
from repro.api import InputError, run_study
from repro.records.store import Store
from repro.train.trainer import Every
from tests.analysis.reading import read_language
from tests.games.zipf.small import SMALL, small_run
from tests.study.small import enrol, outcomes, write_study
from tests.study.test_scale import small
from tests.train.helpers import store_in, train

ONE_SEED = "seeds=1", "pretraining=none", "learning_rate=0.003"


def sayings(path):
    header, *rows = as_csv(read_language(path)).splitlines()
    return header, Counter(rows)


def test_only_the_reported_epochs_file_has_the_records_messages(engine, tmp_path):
    small(tmp_path, "out", *ONE_SEED, messages_every=1).train()
    store = Store(tmp_path / "out/small")
    assert len(store.records()) == 2
    for record in store.records():
        recorded = sayings(store.record_path(record.id))
        same = [e for e in (1, 2, 3, 4) if sayings(store.messages_path(record.id, e)) == recorded]
        assert same == [record.outcome.reported_epoch]


def test_keeping_messages_changes_no_run_and_cannot_be_done_afterwards(engine, tmp_path, caplog):
    small(tmp_path, "plain", *ONE_SEED).train()
    small(tmp_path, "kept", *ONE_SEED, messages_every=2).train()
    assert outcomes(tmp_path / "kept/small") == outcomes(tmp_path / "plain/small")
    files = Counter(path.name for path in tmp_path.glob("*/small/messages/*/*"))
    assert files == {"epoch-0002.csv": 2, "epoch-0004.csv": 2}

    with caplog.at_level(logging.WARNING, "repro"):
        enrol(small(tmp_path, "kept", *ONE_SEED, messages_every=2))
        assert not caplog.messages
        enrol(small(tmp_path, "plain", *ONE_SEED, messages_every=2))
    assert "finished runs (2) are not trained again" in caplog.text


def test_each_zipf_run_of_a_cohort_keeps_its_own_code_and_frequencies(engine, tmp_path):
    wild = small_run(2, learning_rate=1e30)
    runs = [wild, small_run(0), small_run(1, distribution="uniform")]
    _, *trained = train(runs, engine, tmp_path, every=Every(messages=1))
    store = store_in(tmp_path)
    assert not store.messages_path(wild.id, SMALL["epochs"]).exists()
    for run, outcome in zip(runs[1:], trained, strict=True):
        for epoch, l_token in enumerate(outcome.epochs["l_token"], start=1):
            language = read_language(store.messages_path(run.id, epoch))
            assert language.steps @ language.frequencies == pytest.approx(l_token)


def test_an_interval_of_no_epochs_is_refused(tmp_path):
    with pytest.raises(InputError, match="messages_every must be 1 or more"):
        run_study(write_study(tmp_path), tmp_path, messages_every=0)
