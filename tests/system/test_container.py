"""The image, with no network and no GPU."""

import json

import pytest

from repro.records.store import Store
from tests.study.small import write_study
from tests.system.engines import Buildah, Docker, docker_answers

TINY_SHARE_OF_ALL = "all", "--profile", "quick", "--shard", "1/112"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    engine = (Docker if docker_answers() else Buildah)(tmp_path_factory.mktemp("image"))
    yield engine
    engine.remove()


def mounted(folder, mode):
    folder.chmod(mode)
    return folder


def test_it_is_not_root_and_has_kernels_for_every_gpu(image):
    assert image.run("-u", entrypoint="id").strip() == "1000"
    found = image.run("doctor")
    assert "built ahead of time for sm_75, sm_80, sm_86, sm_89, sm_90, sm_100, sm_120" in found
    assert "ok     ops on cpu" in found
    assert "Compiling" not in found


def test_any_user_trains_a_study_into_a_mounted_folder(image, tmp_path):
    write_study(tmp_path)
    options = {"out": mounted(tmp_path, 0o777), "user": "4321:4321"}
    assert "Results by setting" in image.run("run", "study.toml", **options)
    records = Store(tmp_path / "quick-modified/small").records()
    assert [record.provenance.backend for record in records] == ["native"] * 8
    assert "quick-modified" in image.run("status", "quick-modified", **options)
    assert any(tmp_path.glob(".cache/pictures/*"))  # and not in HOME, which may be small


def test_an_unwritable_folder_is_named_before_training(image, tmp_path):
    said = image.run("all", out=mounted(tmp_path, 0o555), status=2)
    assert "cannot write to /out as user 1000" in said
    assert "runs to train" not in said


def test_without_a_mount_it_prints_its_tables_and_how_to_copy_them_out(image):
    said = image.run(*TINY_SHARE_OF_ALL)
    assert "Table 1" in said
    assert ":/out/quick .\n" in said[said.index("Table 1") :], said


def test_it_reports_the_committed_runs(image, tmp_path):
    image.run("report", "/opt/repro/results/compact", "--out", ".", out=mounted(tmp_path, 0o777))
    assert "LazImpa" in (tmp_path / "report.html").read_text()


def test_it_benchmarks(image):
    said = image.run("bench", "--json", "--cohort", "1", "--rounds", "1")
    assert json.loads(said[said.index("{") :])["step_speedup"] > 0


def test_the_tests_run_in_it(image):
    some = "tests/golden/test_zipf.py", "tests/ops/test_backend.py", "tests/games/zipf/test_step.py"
    assert " passed" in image.run(
        "-p", "no:cacheprovider", *some, workdir="/opt/repro", entrypoint="pytest"
    )
