"""Errors that are read by their shape: of the loader, of Python's names, of memory and of number types."""

import textwrap

import pytest

from gpumatrix._answers.explain import explain_text
from tests.support.explain import first

SITE = "/env/lib/python3.11/site-packages"
CONFLICT = "library-version-conflict"
NO_KERNEL = ("no-kernel-image", "xformers")


def raised_in(package, error):
    frame = f'  File "{SITE}/{package}/core.py", line 7, in run\n    go()\n'
    return f"Traceback (most recent call last):\n{frame}{error}"


@pytest.mark.parametrize("width", [300, 40])
@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("OSError: libcurand.so.10: cannot open shared object file", "cuda-library-missing"),
        ("RuntimeError: failed to dlopen the library libnppig.so.12", "cuda-library-missing"),
        ("OSError: Could not find module 'cufft64_11.dll'", "cuda-library-missing"),
        ("RuntimeError: cusolver64_11.dll is missing", "cuda-library-missing"),
        ("OSError: libc10_cuda.so: cannot open shared object file", CONFLICT),
        ("OSError: [WinError 127] Error loading torch_cuda.dll or one of its dependencies", CONFLICT),
        ("RuntimeError: this wheel was built without CUDA", "cpu-only-build"),
        ("RuntimeError: the GPU back end is not enabled", "cpu-only-build"),
        ("RuntimeError: you have installed the CPU-only package", "cpu-only-build"),
        ("RuntimeError: rebuild with -DWITH_CUDA=ON", "cpu-only-build"),
        ("NameError: name 'scan_ext' is not defined", "cpu-only-build"),
        ("AssertionError: the scan kernels could not be loaded", "cpu-only-build"),
    ],
)
def test_what_is_absent_tells_the_kind_in_any_package(error, kind, width):
    assert first(raised_in("warpdrive", textwrap.fill(error, width)))[:2] == (kind, "warpdrive")


@pytest.mark.parametrize(
    ("package", "expected"),
    [
        ("mmcv", (CONFLICT, "mmcv", "likely")),
        ("cupy", ("cuda-library-missing", "cupy", "possible")),
        ("sqlalchemy", None),
    ],
)
def test_a_binary_that_does_not_load_lacks_its_torch_or_a_cuda_library(package, expected):
    error = "ImportError: DLL load failed while importing _native: The specified module could not be found."
    assert first(raised_in(package, error)) == expected


def test_a_stated_reason_counts_before_the_file_s_name():
    log = "Unable to load cudart64_12.dll: CUDA driver version is insufficient for CUDA runtime version"
    assert [finding.kind for finding in explain_text(log)] == ["driver-too-old"]


@pytest.mark.parametrize(
    ("log", "package", "confidence"),
    [
        ("ModuleNotFoundError: No module named 'diffusers.models.old'", "diffusers", "likely"),
        ("ImportError: cannot import name 'Gone' from 'PIL.Image'", "pillow", "likely"),
        ("AttributeError: module 'torch' has no attribute 'uint16'", "torch", "likely"),
        ("AttributeError: module 'torch' has no attribute 'zeroes'", "torch", "possible"),
        ("TypeError: SFTConfig.__init__() got an unexpected keyword argument 'pack'", "trl", "possible"),
        ("TypeError: forward() got an unexpected keyword argument 'position_ids'", "transformers", "likely"),
        (
            raised_in("warpdrive", "AttributeError: 'LoraConfig' object has no attribute 'a'"),
            "peft",
            "likely",
        ),
        (raised_in("warpdrive", "TypeError: f() takes 2 positional arguments but"), "warpdrive", "possible"),
        (raised_in("warpdrive", "RuntimeError: the versions do not match"), "warpdrive", "possible"),
    ],
)
def test_a_name_that_has_moved_is_laid_on_the_library_that_lacks_it(log, package, confidence):
    assert first(log) == (CONFLICT, package, confidence)


def test_a_library_without_its_gpu_functions_is_a_cpu_build():
    log = "AttributeError: module 'faiss' has no attribute 'index_cpu_to_gpu'"
    assert first(log)[:2] == ("cpu-only-build", "faiss")


@pytest.mark.parametrize(
    ("log", "package"),
    [
        ("ModuleNotFoundError: No module named 'xformers'", "xformers"),
        ("ImportError: this option is on, but deepspeed is not installed", "deepspeed"),
        ("ImportError: run `pip install flash_attn` first", "flash-attn"),
        ("Getting requirements to build wheel\nModuleNotFoundError: No module named 'torch'", "torch"),
    ],
)
def test_an_absent_package_is_not_installed_without_regard_to_torch(log, package):
    [finding] = explain_text(log)

    assert (finding.kind, finding.package) == ("optional-package-missing", package)
    assert "torch" in finding.fix


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("scan.cu:3:10: fatal error: cufft.h: No such file or directory", "cuda-library-missing"),
        ("scan.cu:3:10: fatal error: ATen/Gone.h: No such file or directory", CONFLICT),
        ("scan.cpp:9:1: error: 'gone' is not a member of 'at'", CONFLICT),
        ('scan.cu(9): error: identifier "__hadd2" is undefined', "operation-unsupported"),
        ('scan.cu(9): error: identifier "__float2bfloat16" is undefined', "bf16-unsupported"),
        (
            "error: command '/opt/some/long/folder/of/the/toolkit/bin/nvcc' failed: No such file",
            "compiler-missing",
        ),
        ("FileNotFoundError: No such file or directory: 'ninja'", "compiler-missing"),
        ("RuntimeError: unable to allocate 3 GB on the device", "out-of-memory"),
        ("RuntimeError: not enough free VRAM for the cache", "out-of-memory"),
    ],
)
def test_the_compiler_s_and_the_allocator_s_words(line, kind):
    assert first(line)[0] == kind


@pytest.mark.parametrize(
    ("dtype", "cc", "expected"),
    [
        ("bfloat16", "7.5", ("bf16-unsupported", "warpdrive", "likely")),
        ("bfloat16", None, ("bf16-unsupported", "warpdrive", "possible")),
        ("bfloat16", "8.0", None),
        ("float8_e4m3fn", "8.6", ("dtype-unsupported", "warpdrive", "likely")),
        ("float8_e4m3fn", "8.9", None),
    ],
)
def test_a_refused_type_counts_only_on_a_card_that_lacks_it(dtype, cc, expected):
    assert first(raised_in("warpdrive", f"TypeError: unsupported dtype {dtype}"), cc=cc) == expected


def test_a_line_without_frames_is_laid_on_the_library_that_words_it_so():
    assert first("bf16 is only supported on A100+ GPUs", cc="7.5")[1] == "xformers"


@pytest.mark.parametrize(
    "log",
    [
        "Successfully opened dynamic library libcudart.so.12",
        "OSError: libsndfile.so.1: cannot open shared object file",
        "OSError: [WinError 1455] The paging file is too small. Error loading cudnn64_9.dll",
        "OSError: unable to load weights from model.bin",
        "RuntimeError: DefaultCPUAllocator: not enough memory for the cuda copy",
        "MemoryError: unable to allocate 5 GiB for an array",
        "ImportError: cannot import name 'Mapping' from 'collections'",
        "AttributeError: 'Parser' object has no attribute 'colour'",
        "ERROR: No matching distribution found for peft>=99.0",
        'scan.cu(9): error: identifier "height" is undefined',
        raised_in("transformers", "AttributeError: 'NoneType' object has no attribute 'shape'"),
    ],
)
def test_the_same_shapes_about_other_things_are_no_finding(log):
    assert first(log, cc="6.1") is None


@pytest.mark.parametrize(
    ("log", "packages", "expected"),
    [
        ("RuntimeError: no NVIDIA GPU was detected", {}, ("cpu-only-build", "torch", "possible")),
        (
            "RuntimeError: CUDA is not available",
            {"torch": "2.6.0+cpu"},
            ("cpu-only-build", "torch", "certain"),
        ),
        ("RuntimeError: CUDA is not available", {"torch": "2.6.0+cu126"}, None),
        (raised_in("jax", "RuntimeError: could not find any GPU"), {}, ("cpu-only-build", "jax", "possible")),
        ("RuntimeError: no CUDA-capable device is detected", {}, ("driver-mismatch", None, "possible")),
    ],
)
def test_a_program_that_sees_no_gpu_may_be_a_cpu_build(log, packages, expected):
    assert first(log, packages=packages) == expected


@pytest.mark.parametrize(
    ("error", "kind", "package"),
    [
        (
            "ImportError: /tmp/torch_extensions/scan/scan.so: cannot open shared",
            "cpu-only-build",
            "warpdrive",
        ),
        ("NameError: name 'flash_attn_func' is not defined", "optional-package-missing", "flash-attn"),
        ("Error: nvcc is not on the PATH", "compiler-missing", "warpdrive"),
    ],
)
def test_an_earlier_step_has_left_something_out(error, kind, package):
    assert first(raised_in("warpdrive", error))[:2] == (kind, package)


def test_torch_is_not_told_to_match_itself():
    [unnamed] = explain_text("AttributeError: '_OpNamespace' '_C' object has no attribute 'scan'")
    [mixed] = explain_text(raised_in("torch", "OSError: [WinError 127] Error loading torch_cuda.dll"))

    assert unnamed.package is None
    assert mixed.fix.startswith("Files of two builds are mixed")


@pytest.mark.parametrize(
    ("log", "cc", "expected"),
    [
        ("RuntimeError: No such operator warpdrive::scan", None, ("cpu-only-build", "warpdrive")),
        ("RuntimeError: No such operator aten::scan", None, None),
        ("onnxruntime: could not load library, code 126", None, ("cuda-library-missing", "onnxruntime-gpu")),
        ("sh: could not load library, code 126", None, None),
        (raised_in("xformers", "RuntimeError: cutlassF: no kernel found to launch"), "9.0", NO_KERNEL),
        ("RuntimeError: cutlassF: no kernel found to launch", "8.0", None),
    ],
)
def test_an_operator_a_library_or_a_kernel_is_absent(log, cc, expected):
    found = first(log, cc=cc)

    assert (found and found[:2]) == expected


@pytest.mark.parametrize("width", [300, 40])
@pytest.mark.parametrize(
    ("error", "kind", "package"),
    [
        ("ValueError: this tile exceeds the available shared memory", "shared-memory-limit", "warpdrive"),
        (
            "ValueError: 9 KB of shared memory are needed, but only 8 exist",
            "shared-memory-limit",
            "warpdrive",
        ),
        ("NotImplementedError: scan is not implemented on this device", "operation-unsupported", "warpdrive"),
        (
            "ImportError: int3 quantization is off: run `pip install tribits`",
            "optional-package-missing",
            "tribits",
        ),
        ("ImportError: accelerate is not installed", "optional-package-missing", "accelerate"),
        ("RuntimeError: timm is version 0.4.1, and we require version >= 0.9", CONFLICT, "timm"),
        ("RuntimeError: this option takes a newer timm", CONFLICT, "timm"),
        ("AttributeError: `gone` was removed in the NumPy 2.0 release", CONFLICT, "numpy"),
        ("warpdrive 1.0+abc requires timm<=0.4, but you have timm 0.9", CONFLICT, "timm"),
        ("RuntimeError: a C++20 compiler is required", "compiler-missing", "warpdrive"),
        ("scan.cu:4: error: identifier 'cudaStreamGetFuture' is undefined", "nvcc-too-old", "warpdrive"),
    ],
)
def test_further_shapes_are_read_for_any_package(error, kind, package, width):
    assert first(raised_in("warpdrive", textwrap.fill(error, width)))[:2] == (kind, package)


def test_the_system_s_shared_memory_is_not_the_card_s():
    assert first("RuntimeError: a DataLoader worker has insufficient shared memory (shm)") is None


@pytest.mark.parametrize(
    ("package", "error", "expected"),
    [
        ("timm", "ValueError: unsupported file format version 9", (CONFLICT, "timm", "likely")),
        ("timm", "ValueError: invalid magic", (CONFLICT, "timm", "possible")),
        ("openpyxl", "ValueError: unsupported file format version 9", None),
    ],
)
def test_a_file_may_be_newer_than_the_library_that_reads_it(package, error, expected):
    assert first(raised_in(package, error)) == expected


def test_the_one_library_that_was_given_is_taken_to_ask_for_torch_s_name():
    log = "ModuleNotFoundError: No module named 'torch.gone'"
    assert first(log, packages={"torch": "2.1.0", "timm": "1.0.0"})[1] == "timm"
    assert first(log, packages={"torch": "2.1.0", "timm": "1.0.0", "peft": "0.4.0"})[1] == "torch"
