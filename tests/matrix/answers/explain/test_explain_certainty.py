"""`certain` needs evidence for the kind and for the package. Each pair of logs differs in one of them."""

from pathlib import Path

import pytest

from gpumatrix._answers.explain import certainty, explain_text

SITE = "/env/lib/python3.11/site-packages"
PTX = "CUDA error: the provided PTX was compiled with an unsupported toolchain."
NO_CUBLAS = "libcublas.so.11: cannot open shared object file: No such file or directory"
NO_TARGET = "nvcc fatal : Unsupported gpu architecture 'compute_20'"
SYMBOL = "undefined symbol: _ZN3c104cuda4warpEv"
TOO_BIG = "OutOfResources: out of resource: shared memory, Required: 131072, Hardware limit: 65536"
BF16 = "ValueError: bfloat16 needs compute capability 8.0."


def under(code, error, package="warpdrive"):
    return f'  File "{SITE}/{package}/core.py", line 7, in run\n    {code}\n{error}\n'


def refusal(message):
    return under("raise ValueError(text)", f"ValueError: {message}")


def first(log):
    return explain_text(log, cc="6.1", os="linux")[0]


PACKAGES = {
    "no package": (f"cupy.CUDARuntimeError: {PTX}", PTX),
    "a hint": (
        f"ImportError: {SITE}/warpdrive/_C.so: {SYMBOL}",
        f">>> import warpdrive\nImportError: {SYMBOL}",
    ),
    "a loose binary": (
        f"ImportError: {SITE}/warpdrive/_C.so: {SYMBOL}",
        under("import fastsum", f"ImportError: {SITE}/fastsum.so: {SYMBOL}"),
    ),
    "a binary of an unknown package": (
        f"ImportError: {SITE}/flash_attn_2_cuda.so: {SYMBOL}",
        f"ImportError: {SITE}/fastsum.so: {SYMBOL}",
    ),
    "a build nearby": (
        f"nvcc -c {SITE}/warpdrive/csrc/sum.cu\n{NO_TARGET}",
        f"Building wheel for warpdrive (setup.py)\n{NO_TARGET}",
    ),
    "a checkout's folder": (
        f"nvcc -c /tmp/pip-install-a1/warpdrive/csrc/sum.cu\n{NO_TARGET}",
        f"nvcc -c /home/ann/my-copy/csrc/sum.cu\n{NO_TARGET}",
    ),
    "a frame that only calls": (
        under("from . import _native", f"ImportError: {NO_CUBLAS}"),
        under("model = self.load()", f"ImportError: {NO_CUBLAS}"),
    ),
    "a frame that imports another library": (
        under("import warpdrive_cuda", f"ImportError: {NO_CUBLAS}"),
        under("import flash_attn_2_cuda", f"ImportError: {NO_CUBLAS}"),
    ),
    "a frame that raises again": (under("raise ValueError(text)", BF16), under("raise self.problem", BF16)),
    "a frame that raises another's words": (
        under("out = _C.launch(x)", f"RuntimeError: {PTX}"),
        under("raise RuntimeError(reply)", f"RuntimeError: worker 2 failed: {PTX}"),
    ),
    "a second library in the words": (
        under("out = _C.launch(x)", f"RuntimeError: {TOO_BIG}"),
        under("out = _C.launch(x)", f"triton.runtime.errors.{TOO_BIG}"),
    ),
    "a source that programs copy": (
        f"/src/llama.cpp/ggml-cuda.cu:9: {PTX}",
        f"/src/otherprogram/ggml-cuda.cu:9: {PTX}",
    ),
    "a program that ships the library": (
        under("raise ValueError(text)", BF16, "vllm"),
        "starting sglang\n" + under("raise ValueError(text)", BF16, "vllm"),
    ),
    "a clue elsewhere": (
        under("import triton.ops", f"ImportError: no module named triton.ops ({SITE}/bitsandbytes/a.py)"),
        "bitsandbytes 0.43.0\nModuleNotFoundError: No module named 'triton.ops'",
    ),
}
KINDS = {
    "two subjects": (refusal("fp4 layers need sm_100"), refusal("fp4 quantization needs sm_100")),
    "no subject": (refusal("int8 layers need sm_75"), refusal("these layers need sm_75")),
    "a subject in the advice": (
        refusal("bf16 needs sm_80. Try fp16 here"),
        refusal("this layer needs sm_80. Try fp16 here"),
    ),
    "two wordings": (
        f"cupy.CUDARuntimeError: {PTX}",
        f"cupy.CUDARuntimeError: {PTX} CUDA error: out of memory",
    ),
}


def test_one_function_grants_it():
    folder = Path(certainty.__file__).parent
    files = [*folder.rglob("*.py"), *folder.rglob("*.json")]
    counts = {file.name: file.read_text(encoding="utf-8").count('"certain"') for file in files}
    assert {name: count for name, count in counts.items() if count} == {"certainty.py": 1, "finding.py": 1}


@pytest.mark.parametrize("doubt", PACKAGES)
def test_a_package_in_doubt_is_likely_and_asks_for_more_of_the_log(doubt):
    shown, doubted = map(first, PACKAGES[doubt])

    assert (shown.confidence, shown.missing) == ("certain", ())
    assert (doubted.kind, doubted.confidence) == (shown.kind, "likely")
    assert "traceback" in doubted.missing[-1]


@pytest.mark.parametrize("doubt", KINDS)
def test_a_kind_in_doubt_is_likely(doubt):
    assert [first(log).confidence for log in KINDS[doubt]] == ["certain", "likely"]


@pytest.mark.parametrize(
    ("log", "package"),
    [
        ("CUDA out of memory. Tried to allocate 20.00 MiB", None),
        ("Failed to initialize NVML: Driver/library version mismatch", None),
        ("AssertionError: Torch not compiled with CUDA enabled", "torch"),
        ("ValueError: Your setup doesn't support bf16/gpu.", "transformers"),
    ],
)
def test_one_line_is_enough_where_no_package_is_involved_or_the_words_are_its_own(log, package):
    assert (first(log).package, first(log).confidence) == (package, "certain")


@pytest.mark.parametrize(
    ("log", "package"),
    [
        (f"RuntimeError: {PTX}", "torch"),
        ("Building wheel for warpdrive (setup.py)\nNinja is required to load C++ extensions", "warpdrive"),
        (under("from . import _C", "ImportError: libcuda.so.1: cannot open shared object file"), "warpdrive"),
    ],
)
def test_what_the_machine_lacks_names_the_library_that_most_likely_needs_it(log, package):
    assert (first(log).package, first(log).confidence) == (package, "likely")


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("Warning: Ran out of memory when decoding, so the image is cut up", "out-of-memory"),
        ("[warning] The compute type inferred from the saved model is float16, but no", "dtype-unsupported"),
    ],
)
def test_a_notice_of_a_slower_way_is_possible(log, kind):
    assert (first(log).kind, first(log).confidence) == (kind, "possible")
