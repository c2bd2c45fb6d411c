import pytest

from repro.records.store import stores_in
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from tests.golden.test_signaling import ROOT

STUDIES = {
    "compact": shipped_studies("compact"),
    "bfloat16": shipped_studies("compact"),
    "paper": [*shipped_studies("paper"), ROOT / "configs/signaling-frozen.toml"],
    "examples": [*ROOT.glob("configs/example-*")],
}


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
                may_stop = store.folder.name.startswith("compositionality")  # once it has converged
                is_stopped = may_stop and record.outcome.metrics["accuracy"] > 0.999
                assert record.outcome.failed or is_stopped or len(history) == settings.epochs
        # Seeds are taken in order, so none can have been picked.
        present = {(planned[record.id].settings, record.seed) for record in records}
        first = runs[0].seed
        assert all(seed == first or (cell, seed - 1) in present for cell, seed in present)
