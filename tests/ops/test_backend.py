import errno
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from repro import locations
from repro.data.pictures import Rendered, cached_pictures
from repro.errors import InputError, ReproError
from repro.ops import build, native, selfcheck
from repro.ops.backend import choose_device, choose_engine
from tests.conftest import CPU


def test_every_native_back_end_passes_the_self_check(device):
    assert selfcheck.disagreements(device) == []


@pytest.mark.parametrize("damage", [lambda x: x * 1.01, lambda x: x * torch.nan])
def test_a_build_with_a_wrong_gradient_is_refused(engine, monkeypatch, damage):
    real = native.extension().receive

    def damaged(**arguments):
        tape = real(**arguments)
        if "d_weights" in arguments:
            arguments["d_weights"].copy_(damage(arguments["d_weights"]))
        return tape

    monkeypatch.setattr(native.extension(), "receive", damaged)
    with pytest.raises(ReproError, match=r"refusing the native kernels.*receive's gradient"):
        choose_engine.__wrapped__(CPU, "auto")


def test_a_filled_cache_needs_no_compiler(monkeypatch):
    built = build.build(build.units())
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert build.build(build.units()) == built


def test_without_nvcc_a_gpu_gets_the_reference_and_the_cpu_its_kernels(engine, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_HOME", "/no-such-toolkit")
    monkeypatch.setattr(build, "prebuilt", lambda: Path("/no-such-library"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    monkeypatch.setattr(native, "_architectures", lambda: ["75"])
    monkeypatch.setattr(native, "_cuda_failure", None)
    monkeypatch.setattr(native, "load", lambda _, loaded=native._module: loaded)
    monkeypatch.setattr(native, "_module", None)
    choose, gpu = choose_engine.__wrapped__, torch.device("cuda", 0)

    assert choose(CPU, "auto").backend == "native"
    assert choose(gpu, "auto").backend == "reference"
    assert "nvcc was not found" in caplog.text
    with pytest.raises(InputError, match="nvcc was not found"):
        choose(gpu, "native")


def test_changed_sources_are_built_again_and_a_failure_names_the_log(engine, monkeypatch, tmp_path):
    shutil.copytree(locations.bundled("csrc"), tmp_path / "a $b c")
    monkeypatch.setattr(locations, "bundled", lambda _: tmp_path / "a $b c")
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path / "cache"))
    parts = [unit for unit in build.units() if unit.name == "dispatch"]
    assert build.build(parts).exists()
    (tmp_path / "a $b c/common/task.h").write_text("#error changed")
    with pytest.raises(build.BuildError, match=r"did not compile.*build\.log$"):
        build.build(parts)


@pytest.mark.parametrize("name", ["gpu", "cuda:x", "cuda:", "cuda:99"])
def test_a_device_that_is_not_there_is_named(name):
    with pytest.raises(InputError, match=name):
        choose_device(name)


def test_a_truncated_library_is_built_again(monkeypatch, tmp_path):
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path))
    parts = [unit for unit in build.units() if unit.name == "dispatch"]
    whole = (library := build.build(parts)).read_bytes()
    library.write_bytes(whole[:5000])
    assert len(build.build(parts).read_bytes()) == len(whole)


def test_a_cache_that_cannot_be_written_to_names_the_remedy(monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setenv("REPRO_CACHE", str(tmp_path))
    monkeypatch.setattr(FileLock, "acquire", refuse)
    for make in lambda: build.build(build.units()), lambda: cached_pictures(Rendered(5), 8):
        with pytest.raises(InputError, match="Read-only file system; set REPRO_CACHE"):
            make()
