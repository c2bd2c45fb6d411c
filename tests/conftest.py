import os

import hypothesis
import pytest
import torch

from repro.ops import build, native, tapes
from repro.ops.backend import Engine, choose_engine
from tests.ops import emulation

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=25
)
hypothesis.settings.load_profile("quick")

CPU = torch.device("cpu")
EMULATING = bool(os.environ.get(emulation.SWITCH))
if EMULATING:
    build.units, tapes.allocate = emulation.units, emulation.poisoned

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(
    scope="module",
    params=["portable"]
    if EMULATING
    else ["avx512bf16", "avx512", "avx2", "portable", pytest.param("cuda", marks=needs_gpu)],
)
def device(request):
    """Each native back end in turn: the CPU in each instruction set, then CUDA."""
    extension = native.extension()
    if request.param == "cuda":
        yield torch.device("cuda", 0)
        return
    if request.param not in extension.instruction_sets():
        pytest.skip(f"this processor has no {request.param}")
    extension.use_instruction_set(request.param)
    yield CPU
    extension.use_instruction_set(extension.instruction_sets()[0])


@pytest.fixture(scope="session")
def engine():
    return choose_engine(CPU, "native")


@pytest.fixture(params=["native", "reference"])
def either_engine(request, engine):
    return Engine(CPU, request.param)
