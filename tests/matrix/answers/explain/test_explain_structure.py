"""What `explain` reads from a log's structure. The packages and their messages are invented."""

import textwrap

import pytest

from gpumatrix._answers.explain import explain_text
from tests.support.explain import first

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
NO_CUBLAS = "OSError: libcublas.so.11: cannot open shared object file: No such file or directory"
SITE = "/env/lib/python3.11/site-packages"


def traceback(error, *frames):
    lines = (f'  File "{path}", line 7, in run\n    {code}\n' for path, code in frames)
    return f"Traceback (most recent call last):\n{''.join(lines)}{error}\n"


def raised_by_warpdrive(error):
    return traceback(error, (f"{SITE}/warpdrive/core.py", "raise problem"))


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("warp kernels need compute capability 8.0 or higher", "operation-unsupported"),
        ("only SM80 and later GPUs can run this", "operation-unsupported"),
        ("an Ampere card is the minimum: Ampere or newer required", "operation-unsupported"),
        ("device capability must be at least (8, 0)", "operation-unsupported"),
        ("GPUs with compute capability below 8.0 are not supported", "operation-unsupported"),
        ("Minimum capability: 80. Found capability: 61", "operation-unsupported"),
        ("bfloat16 weights require sm_80", "bf16-unsupported"),
        ("compute capability 8.9+ is needed for the FP8 path", "dtype-unsupported"),
        ("NVFP4 layers only run on Blackwell", "dtype-unsupported"),
        ("the flash attention back end needs Ampere", "flash-attention-unsupported"),
        ("int8 GEMM requires SM >= 7.5", "int8-matmul-unsupported"),
        ("this build was compiled for newer cards and requires sm_75", "no-kernel-image"),
    ],
)
@pytest.mark.parametrize("width", [200, 40])
def test_a_needed_capability_is_read_for_any_package(message, kind, width):
    error = textwrap.fill(f"RuntimeError: {message}", width)
    log = traceback(error, (f"{SITE}/warpdrive/core.py", "raise RuntimeError(text)"))
    names_its_subject = kind != "operation-unsupported"
    assert first(log, cc="6.1") == (kind, "warpdrive", "certain" if names_its_subject else "likely")


def test_the_cause_gives_what_was_needed_and_found():
    [finding] = explain_text(raised_by_warpdrive("ValueError: needs sm_86, but your GPU is sm_75"))
    assert finding.cause.startswith("warpdrive needs compute capability 8.6")
    assert "compute capability 7.5 is older" in finding.cause


@pytest.mark.parametrize(("cc", "confidence"), [(None, "likely"), ("8.6", "possible"), ("12.0", "likely")])
def test_a_refusal_is_certain_only_of_a_card_below_its_floor(cc, confidence):
    assert first(raised_by_warpdrive("RuntimeError: needs sm_80"), cc=cc)[2] == confidence


@pytest.mark.parametrize(
    ("message", "kind", "package"),
    [
        ("hyperlib>=2.1 is required, but version 1.9 is installed", "library-version-conflict", "hyperlib"),
        ("please install peft 0.14 or later", "library-version-conflict", "peft"),
        ("this release needs torch>=2.4 and found 2.1.0", "library-version-conflict", "warpdrive"),
        ("found cuDNN 8.9, but it was built against 9.1", "library-version-conflict", "warpdrive"),
        ("CUDA 12.8 is required to build for sm_120", "nvcc-too-old", "warpdrive"),
        ("the driver must support CUDA 12.4 or newer", "driver-too-old", "warpdrive"),
        ("NVIDIA driver version 550.54 is required", "driver-too-old", "warpdrive"),
    ],
)
def test_a_needed_version_is_read_for_any_package(message, kind, package):
    assert first(raised_by_warpdrive(f"ImportError: {message}"))[:2] == (kind, package)


@pytest.mark.parametrize(
    ("error", "kind", "package"),
    [
        ("RuntimeError: cuDNN could not be loaded", "cuda-library-missing", "warpdrive"),
        ("RuntimeError: the custom CUDA kernels are not installed", "cpu-only-build", "warpdrive"),
        ("ModuleNotFoundError: No module named 'scan_cuda'", "optional-package-missing", "warpdrive"),
        ("OSError: unable to locate nvcc", "compiler-missing", "warpdrive"),
        ("RuntimeError: your peft is too old", "library-version-conflict", "peft"),
        ("ImportError: cannot import name 'A' from 'hyperlib.x'", "library-version-conflict", "hyperlib"),
        ("AttributeError: module 'hyperlib' has no attribute 'a'", "library-version-conflict", "hyperlib"),
    ],
)
def test_an_absent_part_or_name_is_read_for_any_package(error, kind, package):
    assert first(raised_by_warpdrive(error)) == (kind, package, "likely")


def test_the_fix_for_a_needed_version_holds_torch():
    [finding] = explain_text("ImportError: peft>=0.15,<0.17 is required", packages={"torch": "2.1.2"})
    assert "`peft>=0.15,<0.17`, and pin torch==2.1.2" in finding.fix


@pytest.mark.parametrize(
    "log",
    [
        "ValueError: expected rate >= 0.0",
        "RuntimeError: expected one device, but found at least two, cuda:0 and cuda:1",
        "Device 0: compute capability 8.6, flash attention is supported",
        "Collecting torch>=2.0 (required by warpdrive)",
        "ERROR: warpdrive requires Python version >= 3.10",
        "OP_REQUIRES failed at matmul.cc:75 : shapes differ",
        "ModuleNotFoundError: No module named 'yaml'",
        "NCCL INFO Could not find: libnccl-net.so",
        "FileNotFoundError: could not find /data/cudnn_timings.json",
        traceback("AttributeError: module 'helpers' has no attribute 'x'", ("train.py", "helpers.x()")),
        traceback("KeyError: 'x'", ("train.py", 'assert ready, "needs sm_80"')),
        "INFO fused kernels need sm_80\nKeyError: 'labels'",
    ],
)
def test_the_same_words_without_a_refusal_are_no_finding(log):
    assert first(log, cc="6.1") is None


def test_a_notice_does_not_hide_a_later_refusal():
    log = "INFO fused kernels need sm_90, falling back to plain ones\n" * 30
    assert first(log, cc="7.5")[2] == "possible"
    findings = explain_text(log + raised_by_warpdrive("ValueError: bf16 needs sm_80"), cc="7.5")
    assert [finding.kind for finding in findings] == ["bf16-unsupported"]


@pytest.mark.parametrize(
    "log",
    [
        traceback(
            NO_CUBLAS,
            (f"{SITE}/warpdrive/__init__.py", "torch.ops.load_library(path)"),
            (f"{SITE}/torch/_ops.py", "ctypes.CDLL(path)"),
            ("/usr/lib/python3.11/ctypes/__init__.py", "self._handle = _dlopen(self._name, mode)"),
        ),
        traceback(NO_CUBLAS, (r"C:\env\Lib\site-packages\warpdrive\core.py", "from . import _native")),
        traceback(NO_KERNEL, ("/home/ann/warpdrive/ops/scan.py", "return _C.scan(x)")),
        f"{NO_KERNEL} (at /build/warpdrive-main/csrc/scan.cu:88)",
        traceback(
            "triton.runtime.errors.OutOfResources: out of resource: shared memory, Required: 99000",
            (f"{SITE}/warpdrive/kernels.py", "scan[grid]("),
            (f"{SITE}/triton/runtime/jit.py", "kernel.run(grid)"),
        ),
        traceback(
            f"ImportError: {SITE}/scan_cuda.cpython-311.so: undefined symbol: _ZN3c104cuda",
            (f"{SITE}/warpdrive/scan.py", "import scan_cuda"),
        ),
        traceback(
            f"ImportError: cannot import name 'DTensor' from 'torch.distributed' ({SITE}/torch/x.py)",
            (f"{SITE}/warpdrive/shard.py", "from torch.distributed import DTensor"),
        ),
        f"ImportError: libc.so.6: version `GLIBC_2.34' not found (required by {SITE}/warpdrive/_C.so)",
        "ModuleNotFoundError: No module named 'warpdrive._C'",
        "RuntimeError: WarpDrive was not built with CUDA",
    ],
)
def test_the_innermost_library_outside_torch_owns_the_error(log):
    assert first(log)[1] == "warpdrive"


@pytest.mark.parametrize(
    "log",
    [
        NO_KERNEL,
        "Using xformers attention\n" + NO_KERNEL,
        traceback(NO_KERNEL, (f"{SITE}/warpdrive/model.py", "hidden = hidden * scale")),
        traceback(NO_KERNEL, (f"{SITE}/torch/nn/functional.py", "return torch.relu(x)")),
    ],
)
def test_a_cuda_error_is_certainly_torch_s_only_where_torch_lacks_the_card(log):
    assert first(log, cc="6.1") == ("no-kernel-image", "torch", "likely")
    assert first(log, cc="6.1", os="linux", packages={"torch": "2.8.0"})[1:] == ("torch", "certain")


@pytest.mark.parametrize(("driver", "kind"), [("470.82", "driver-too-old"), ("570.86", "driver-mismatch")])
def test_forward_compatibility_fails_on_an_old_driver_and_after_an_update(driver, kind):
    log = "RuntimeError: forward compatibility was attempted on non supported HW"
    assert first(log, cuda="12.4", driver=driver)[0] == kind


@pytest.mark.parametrize(
    ("line", "package"),
    [
        ("RuntimeError: Triton Error [CUDA]: no kernel image is available for execution", "triton"),
        ("NotImplementedError: WarpDrive HyperMoE requires SM100 GPUs.", "warpdrive"),
        ("ImportError: cannot import name \u2018Cache\u2019 from \u2018transformers\u2019", "transformers"),
    ],
)
def test_a_line_alone_can_name_the_package(line, package):
    assert first(line, cc="8.6")[1] == package


def test_a_library_that_passes_a_failed_import_on_is_the_one_that_asked():
    failed = "RuntimeError: Failed to import timm.layers because of the following error:\n"
    assert first(failed) == ("library-version-conflict", "timm", "possible")
    assert first(f"{failed}module 'torch' has no attribute 'uint16'")[1:] == ("timm", "likely")


def test_the_file_of_torch_s_logger_is_not_where_the_error_lies():
    prefix = f"E0102 10:11:12.123000 4242 {SITE}/torch/_inductor/log.py:39] "
    assert first(f"{prefix}ValueError: type fp8e4nv not supported in this architecture")[1] == "triton"


def test_a_failed_build_of_a_gpu_package_is_a_possible_finding():
    assert first("ERROR: Failed building wheel for mmcv") == ("compiler-missing", "mmcv", "possible")
    assert first("ERROR: Failed building wheel for psycopg2") is None


def test_a_resolver_s_conflict_is_laid_on_the_need_that_it_could_not_meet():
    log = (
        "ERROR: ResolutionImpossible\n  timm 1.0 depends on torch==2.1\n  warpdrive 3.0 depends on torch>=2.4"
    )
    assert first(log)[:2] == ("library-version-conflict", "warpdrive")


def test_a_folder_named_w_makes_no_warning_of_an_error():
    log = 'Error: it stopped\nMessage: "no kernel image is available at c:\\a\\w\\1\\math.cu:14"'
    assert first(log) == ("no-kernel-image", None, "likely")


def test_a_notebook_s_linked_frame_shows_its_library():
    frame = f"[{SITE}/warpdrive/core.py](https://localhost:8080/#) in run()\n--> 7 from . import _native\n"
    assert first(frame + NO_CUBLAS) == ("cuda-library-missing", "warpdrive", "certain")


def test_torch_builds_an_extension_for_another_package():
    warning = f"{SITE}/torch/utils/cpp_extension.py:9: UserWarning: Error checking compiler version for cl"
    assert first(f"Building wheel for warpdrive\n{warning}")[:2] == ("compiler-missing", "warpdrive")


def test_a_folder_that_the_linker_searches_is_not_to_blame():
    log = f"c++ scan.o -L{SITE}/torch/lib -o scan.so\n/usr/bin/ld: cannot find -lcurand"
    assert first(log) == ("cuda-library-missing", None, "likely")


def test_a_function_about_back_ends_is_no_compiled_extension():
    log = "AttributeError: module 'torchaudio' has no attribute 'list_audio_backends'"
    assert first(log)[:2] == ("library-version-conflict", "torchaudio")


NO_HEADER = (
    f"{SITE}/torch/include/ATen/cuda/Context.h:7:10: fatal error: cusparse.h: No such file or directory\n"
)


@pytest.mark.parametrize(
    "log",
    [
        f"In file included from {SITE}/warpdrive/ops/fused.cu:11:\n{NO_HEADER}",
        f"{NO_HEADER}[2/9] c++ {f'-isystem {SITE}/torch/include ' * 20}-c {SITE}/warpdrive/fused.cpp -o f.o",
        f"In file included from /home/me/warpdrive-main/csrc/fused.cu:11:\n{NO_HEADER}",
    ],
)
def test_a_compiler_s_error_belongs_to_the_source_that_it_compiles(log):
    assert first(log)[:2] == ("cuda-library-missing", "warpdrive")


@pytest.mark.parametrize("source", ["/tmp/tmpe68t/cuda_utils.c", "C:/Temp/tmpq/__triton_launcher.c"])
def test_a_generated_source_is_known_by_its_name(source):
    log = f"{source}:6:10: fatal error: Python.h: No such file or directory"
    assert first(log) == ("compiler-missing", "triton", "certain")


DROPPED = "nvcc fatal   : Unsupported gpu architecture 'compute_30'\n"


@pytest.mark.parametrize(
    ("after", "package"),
    [
        ("make[2]: *** [CMakeFiles/warpdrive_core.dir/all] Error 2", "warpdrive"),
        ("Error generating /data/warpdrive/build/tools/CMakeFiles/latency.dir/a.o", "warpdrive"),
        ("Error generating /home/anna/build/CMakeFiles/cmTC_1a.dir/a.o", None),
    ],
)
def test_cmake_s_folders_name_the_project(after, package):
    assert first(DROPPED + after, cuda="12.6")[:2] == ("nvcc-too-new", package)


def test_a_rust_program_is_named_by_its_logger():
    log = "INFO warpdrive::engine: loading\nError: CUDA_ERROR_UNSUPPORTED_PTX_VERSION"
    assert first(log)[:2] == ("driver-too-old", "warpdrive")


@pytest.mark.parametrize("typed", ['$ python -c "import torch"', ">>> import torch"])
def test_a_typed_import_counts_before_the_packages_that_were_given(typed):
    assert first(f"{typed}\n{NO_CUBLAS}", packages={"torchvision": "0.24.1"})[1] == "torch"


def test_a_notice_of_an_absent_package_is_only_possible_and_comes_last():
    notice = "xFormers not available\n"
    assert first(notice) == ("optional-package-missing", "xformers", "possible")
    assert first(notice + traceback("KeyError: 'size'", ("a.py", "run()"))) is None
    assert [each.kind for each in explain_text(notice + NO_KERNEL)] == ["no-kernel-image"]
    assert first(notice + "RuntimeError: CUDA is not available")[0] == "cpu-only-build"


@pytest.mark.parametrize(
    "folder", ["A:/ComfyUI/ComfyUI/custom_nodes", "/ui/stable-diffusion-webui/extensions"]
)
def test_a_program_s_add_on_owns_its_frames(folder):
    log = traceback(NO_CUBLAS, (f"{folder}/warp-drive/loader.py", "load()"))
    assert first(log)[:2] == ("cuda-library-missing", "warp-drive")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "warpd: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by ./warpd)",
            ("glibc-too-old", "warpd"),
        ),
        (
            "/lib64/libc.so.6: version `GLIBC_2.34' not found (required by /opt/libstdc++.so.6)",
            ("glibc-too-old", None),
        ),
        (
            "ptxas /tmp/tmpv5eq_mj8.ptx, line 7; error   : Feature '.bf16' requires .target sm_80 or higher",
            ("bf16-unsupported", "triton"),
        ),
        (
            "ptxas /tmp/tmpxft_0016.ptx, line 7; error   : Feature '.bf16' requires .target sm_80 or higher",
            ("bf16-unsupported", None),
        ),
        ("NvmlException: NVML_ERROR_LIB_RM_VERSION_MISMATCH", ("driver-mismatch", None)),
    ],
)
def test_the_loader_and_the_assembler_name_whom_they_serve(line, expected):
    assert first(line)[:2] == expected


def test_a_checkout_keeps_a_name_with_dashes():
    log = "nvcc -c /home/me/warp-drive-nn/src/api.cu\nnvcc fatal : Unsupported gpu architecture 'compute_30'"
    assert first(log)[:2] == ("nvcc-too-new", "warp-drive-nn")


def test_an_earlier_warning_s_place_is_no_frame_of_the_error():
    warning = f"{SITE}/warpdrive/core.py:74: UserWarning: TF32 is off.\n  warnings.warn(\n"
    assert first(f"{warning}Unable to load any of {{libcudnn_ops.so.9}}")[1] == "ctranslate2"


def test_a_fault_of_ggml_is_that_of_the_program_which_ships_it():
    log = "stable-diffusion.cpp/ggml/src/getrows.cu:197: ggml_cuda_get_rows: unsupported src0 type: q4_K"
    assert first(log)[:2] == ("gguf-lora-type", "stable-diffusion.cpp")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (
            "RuntimeError: this package was compiled for 75 80 86, but your current GPU is 120",
            "no-kernel-image",
        ),
        ("ImportError: Using `fused` requires flash_attn to be installed.", "optional-package-missing"),
        ("ImportError: warp.so: undefined symbol: _ZNSt13runtime_errorC2EPKc", "glibc-too-old"),
        (
            "AssertionError: MMCV==2.2.0 is used but incompatible. Please install mmcv.",
            "library-version-conflict",
        ),
        ("RuntimeError: forward compatibility was attempted on non supported HW", "driver-mismatch"),
    ],
)
def test_further_shapes(error, kind):
    assert first(error)[0] == kind


@pytest.mark.parametrize(
    ("packages", "kind"),
    [({}, "optional-package-missing"), ({"bitsandbytes": "0.41.0"}, "library-version-conflict")],
)
def test_a_package_that_is_asked_for_is_unfit_only_if_it_is_installed(packages, kind):
    error = "ImportError: Using `bitsandbytes` 8-bit quantization requires the latest version of bitsandbytes"
    assert first(error, packages=packages)[:2] == (kind, "bitsandbytes")


def test_a_notebook_s_frame_of_a_module_shows_its_library():
    error = f"ImportError: {SITE}/_sox.cpython-311.so: undefined symbol: _ZN2at6TensorE"
    assert (
        first(f"~/audio/torchaudio/__init__.py in <module>()\n----> 5 import _sox\n{error}")[1]
        == "torchaudio"
    )


@pytest.mark.parametrize("folder", ["build/temp.win-amd64/Release", "/tmp/pip-req-build-a1b2"])
def test_a_build_s_own_folder_is_no_package(folder):
    assert first(f"creating {folder}/csrc/adam\nerror: cl.exe failed: command not found")[1] is None


@pytest.mark.parametrize(
    ("log", "given"),
    [
        (f"ImportError: {SITE}/WarpDriveOps.so: undefined symbol: _ZN3c104cuda4warpEv", "warpdrive"),
        ("ImportError: cannot import name 'Coil' from 'warpdrive.core'", "warpdrive-tts"),
    ],
)
def test_an_unknown_module_belongs_to_the_given_package_whose_name_starts_alike(log, given):
    assert first(log, packages={given: "1.0", "other": "2.0"}) == (
        "library-version-conflict",
        given,
        "likely",
    )


@pytest.mark.parametrize(
    "end", ["Failed building wheel for warpdrive", "error while trying to install package.\n╰─> warpdrive"]
)
def test_the_installer_names_a_failed_build_far_below_its_error(end):
    builder = traceback("RuntimeError: it stopped", *[(f"{SITE}/torch/utils/cpp_extension.py", "run()")] * 6)
    log = f"nvcc fatal : Unsupported gpu architecture 'compute_20'\n{builder}{end}"
    assert first(log) == ("nvcc-too-new", "warpdrive", "likely")


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("host_config.h:9: error: #error -- unsupported GNU version!", ("compiler-missing", None)),
        ("The C compiler /bin/cc is not able to compile a simple test program.", ("compiler-missing", None)),
        ("RuntimeError: CUDA error: operation not supported", ("operation-unsupported", "torch")),
        ("ModuleNotFoundError: No module named 'diffusers'", ("optional-package-missing", "diffusers")),
    ],
)
def test_words_with_many_causes_give_a_possible_finding(log, expected):
    assert first(log) == (*expected, "possible")


def test_a_file_that_hides_a_package_is_no_conflict():
    assert first("ModuleNotFoundError: No module named 'peft.tuners'; 'peft' is not a package") is None


@pytest.mark.parametrize("error", ["Error: cuFFT is  not  found", "Error: CUDA driver is a stub library"])
def test_a_missing_library_is_needed_by_the_package_that_setuptools_builds(error):
    log = f"writing src/warpdrive.egg-info/PKG-INFO\nrunning build_ext\n\n{error}"
    assert first(log) == ("cuda-library-missing", "warpdrive", "likely")
