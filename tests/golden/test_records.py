import math

import pytest

from repro.records.store import stores_in
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from tests.golden.test_signaling import ROOT

STUDIES = {
    "compact": shipped_studies("compact"),
    "paper": [*shipped_studies("paper"), ROOT / "configs/signaling-frozen.toml"],
    "examples": [*ROOT.glob("configs/example-*")],
}


def stop_of(record):
    """The accuracy above which the run may end early."""
    if record.game == "compositionality":
        return 0.999
    return record.settings["stop_accuracy"] if record.game == "zipf" else math.inf


@pytest.mark.parametrize("folder", STUDIES)
def test_every_record_is_a_whole_run_of_a_shipped_study_and_none_is_skipped(folder):
    studies = {study.name: study for study in map(load_study, STUDIES[folder])}
    stores = stores_in(ROOT / "results" / folder)
    assert stores
    for store in stores:
        records, study = store.records(), studies[store.folder.name]
        editions = (edition.runs for edition in [study, *study.earlier.values()])
        runs = next(runs for runs in editions if records[0].id in {run.id for run in runs})
        planned = {run.id: run for run in runs}
        for record in records:
            settings = planned[record.id].settings
            assert type(settings)(**record.settings) == settings
            assert record.seed == planned[record.id].seed
            for history in record.outcome.epochs.values():
                is_stopped = record.outcome.metrics.get("accuracy", 0) > stop_of(record)
                assert record.outcome.failed or is_stopped or len(history) == settings.epochs
        # Seeds are taken in order, so none can have been picked.
        present = {(planned[record.id].settings, record.seed) for record in records}
        first = runs[0].seed
        assert all(seed == first or (cell, seed - 1) in present for cell, seed in present)
