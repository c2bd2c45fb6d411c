"""What the CUDA compiler makes of the kernels for an H100. It needs no GPU."""

import re
import subprocess

import pytest

from repro import locations
from repro.ops import build


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    try:
        nvcc = build.find_nvcc()
    except build.BuildError:
        pytest.skip("needs nvcc")
    folder, sources = tmp_path_factory.mktemp("cuda"), locations.bundled("csrc")
    (unit,) = (unit for unit in build.units(["90"]) if unit.is_cuda)
    command = [nvcc, "-std=c++17", f"-I{sources}", *unit.flags, "-Xptxas=-v", "--keep", "-c"]
    done = subprocess.run(
        [*command, sources / unit.source], cwd=folder, capture_output=True, text=True, check=True
    )
    return done.stderr, next(folder.glob("*.ptx")).read_text()


def test_nothing_spills_and_two_blocks_fit_a_multiprocessor(compiled):
    report = compiled[0]
    spills = re.findall(r"(\d+) bytes spill (?:stores|loads)", report)
    assert len(spills) > 24
    assert set(spills) == {"0"}
    assert max(map(int, re.findall(r"Used (\d+) registers", report))) * 2 * 192 <= 65536


def test_every_product_has_tensor_cores(compiled):
    functions = re.split(r"^(?=\.(?:visible |weak )?\.?(?:func|entry))", compiled[1], flags=re.M)
    tiles = [own for own in functions if "_tile" in own.partition("(")[0] and "ret;" in own]
    assert len(tiles) >= 5
    assert all(tile.count("mma.sync.aligned.m16n8k16") >= 8 for tile in tiles)


def test_the_only_atomic_is_the_integer_one_that_flags_a_fault(compiled):
    assert set(re.findall(r"\b(?:atom|red)\.\S*?(\w+\.\w+)\s", compiled[1])) == {"max.s32"}
