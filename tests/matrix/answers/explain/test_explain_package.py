"""Which library a finding names, and that its fix and its confirming command are for that library."""

import re

import pytest

from gpumatrix._answers.explain import explain_text
from gpumatrix._compat import Host, release_runs_on
from pytest_gpumatrix._core import Capability

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
SITE = "/home/ann/my env/lib/python3.12/site-packages"


def traceback(*frames, error=NO_KERNEL, site=SITE):
    lines = (f'  File "{site}/{path}", line 7, in forward\n    {source}\n' for path, source in frames)
    return f"Traceback (most recent call last):\n{''.join(lines)}{error}\n"


MODEL = ("transformers/models/llama/modeling_llama.py", "hidden = self.self_attn(hidden)")
OPERATOR = ("torch/_ops.py", "return self._op(*args, **kwargs)")
FLASH = ("flash_attn/flash_attn_interface.py", "out = flash_attn_gpu.fwd(")
VLLM = ("vllm/_custom_ops.py", "torch.ops._C.rms_norm(out, input, weight, epsilon)")
CUPY = "cupy_backends.cuda.api.driver.CUDADriverError: CUDA_ERROR_NO_BINARY_FOR_GPU"
ONNX = "onnxruntime.capi.onnxruntime_pybind11_state.Fail: CUDA error cudaErrorNoKernelImageForDevice"
GGML = "ggml_cuda_compute_forward: ADD failed\nCUDA error: no kernel image is available"
NCCL = "DistBackendError: NCCL error\nncclUnhandledCudaError\nCuda failure 'invalid device function'"


@pytest.mark.parametrize(
    ("log", "package"),
    [
        (traceback(MODEL, OPERATOR, FLASH), "flash-attn"),
        (traceback(MODEL, VLLM, OPERATOR), "vllm"),
        (traceback(("vllm/vllm_flash_attn/interface.py", "torch.ops._vllm_fa2_C.fwd("), OPERATOR), "vllm"),
        (traceback(("xformers/ops/fmha/cutlass.py", "out = cls.OPERATOR("), OPERATOR), "xformers"),
        (traceback(("causal_conv1d/interface.py", "out = causal_conv1d_cuda.fwd(x)")), "causal-conv1d"),
        (
            traceback(("torchvision/ops/boxes.py", "return torch.ops.torchvision.nms(b)"), OPERATOR),
            "torchvision",
        ),
        (CUPY, "cupy"),
        (ONNX, "onnxruntime-gpu"),
        (GGML, "llama.cpp"),
        ("starting ollama server\n" + GGML, "ollama"),
        ("from llama_cpp import Llama\n" + GGML, "llama-cpp-python"),
        ("RuntimeError: CUDA failed with error no kernel image is available for execution", "ctranslate2"),
        (
            "Error no kernel image is available at line 9 in file /src/csrc/ops.cu",
            "bitsandbytes",
        ),
        (NCCL, "nccl"),
        ("RuntimeError: cuDNN version 91100 is not compatible with devices with SM < 7.5", "cudnn"),
    ],
)
def test_missing_code_is_laid_on_the_library_that_lacks_it(log, package):
    [finding] = explain_text(log, cc="6.1", os="linux")

    assert (finding.kind, finding.package) == ("no-kernel-image", package)
    assert package in finding.cause
    assert "pip install torch==" not in finding.fix


@pytest.mark.parametrize(
    ("log", "facts"),
    [
        (NO_KERNEL, {}),
        (traceback(FLASH, ("torch/nn/functional.py", "return torch.embedding(weight, input)")), {}),
        (traceback(("vllm/worker.py", "cache = torch.zeros(shape, device=device)")), {}),
        (traceback(FLASH, error="KeyError: 'x'") + traceback(MODEL), {}),
        (traceback(MODEL, FLASH), {"packages": {"torch": "2.8.0"}}),
        ("sm_61 is not compatible with the current PyTorch installation.\n" + traceback(VLLM), {}),
    ],
)
def test_torch_is_named_where_its_own_kernels_are_missing(log, facts):
    [finding] = explain_text(log, cc="6.1", os="linux", **facts)

    assert finding.package == "torch"
    assert "pip install torch==" in finding.fix


@pytest.mark.parametrize(
    ("log", "cc", "packages"),
    [
        (traceback(VLLM), "12.0", {"vllm": "0.6.3"}),
        (NCCL, "5.2", {"nvidia-nccl-cu12": "2.28.9"}),
        (CUPY, "6.1", {"cupy-cuda13x": "13.6.0"}),
    ],
)
def test_the_advised_release_holds_kernels_for_the_card(log, cc, packages):
    [finding] = explain_text(log, cc=cc, os="linux", packages=packages)
    name, version = re.search(r"pip install ([\w-]+)==([\w.]+)`", finding.fix).groups()

    assert finding.package in packages
    assert release_runs_on(name, version, Host(Capability.parse(cc), "linux")).usable


def test_a_program_without_torch_is_not_excused_by_torch():
    [finding] = explain_text(ONNX, cc="6.1", os="linux", packages={"torch": "2.8.0"})
    assert finding.package == "onnxruntime-gpu"


def test_an_extension_for_another_torch_gets_the_release_for_this_one():
    log = "WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions."
    [finding] = explain_text(log, os="linux", packages={"torch": "2.8.0"})
    assert re.search(r"Keep torch as it is.*--no-deps xformers==0\.0\.32", finding.fix)


@pytest.mark.parametrize(
    "log",
    [
        "RuntimeError: FlashAttention only supports Ampere GPUs or newer.",
        "ValueError: Bfloat16 is only supported on GPUs with compute capability of at least 8.0.",
        "torch._scaled_mm is only supported on CUDA devices with compute capability >= 9.0 or 8.9",
    ],
)
@pytest.mark.parametrize("cc", ["8.9", "12.0"])
def test_a_new_card_is_never_called_too_old(log, cc):
    [finding] = explain_text(log, cc=cc)

    assert not re.search(r"needs|is older|lacks", finding.cause)
    assert ("too new" in finding.cause) == (cc == "12.0")


@pytest.mark.parametrize(
    ("log", "cc", "kind"),
    [
        ("No compatible CUDA binary found at /x/libbitsandbytes_cuda131.so", None, "cuda-library-missing"),
        (
            "ptxas error: Entry function 'k' uses too much shared data (0x10000 bytes)",
            "7.5",
            "shared-memory-limit",
        ),
        (
            "OutOfResources: out of resource: threads, Required: 2048, Hardware limit: 1024",
            "7.5",
            "launch-resources",
        ),
        ("type fp8e4nv not supported in this architecture", "8.6", "dtype-unsupported"),
        (
            "triton ptxas: Feature 'cvt with .e4m3x2/.e5m2x2' requires .target sm_89",
            "7.5",
            "dtype-unsupported",
        ),
        ("ValueError: --tf32 requires Ampere or a newer GPU arch", "7.5", "dtype-unsupported"),
        ("Requested float16 compute type, but the target device or backend", "6.1", "dtype-unsupported"),
        ("ptxas error: Feature 'cp.async' requires .target sm_80 or higher", "7.5", "operation-unsupported"),
        ("awq is not supported for the current GPU. Minimum capability: 75", "7.0", "operation-unsupported"),
        ("cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8,000 bytes", None, "out-of-memory"),
        ("Out of memory: Killed process 4242 (python)", None, None),
        ("InvalidCxxCompiler: Compiler: cl is not found.", None, "compiler-missing"),
        (
            "FileNotFoundError: No such file or directory: '/usr/local/cuda/bin/nvcc'",
            None,
            "compiler-missing",
        ),
        ("RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED_CUDART", "6.1", "no-kernel-image"),
        ("RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", "8.6", None),
    ],
)
def test_the_kind(log, cc, kind):
    assert next((finding.kind for finding in explain_text(log, cc=cc)), None) == kind


@pytest.mark.parametrize(
    ("site", "environment"),
    [
        (SITE, "'/home/ann/my env'"),
        ("/usr/local/lib/python3.10/dist-packages", "python3.10"),
        ("/home/ann/.local/lib/python3.11/site-packages", "python3.11"),
        ("/home/$(reboot)/lib/python3.11/site-packages", "python"),
        ("venv/lib/python3.11/site-packages", "python"),
    ],
)
def test_the_confirming_command_tests_the_environment_of_the_log(site, environment):
    [finding] = explain_text(traceback(FLASH, site=site), cc="12.0")
    assert finding.confirm == f"gpumatrix doctor --python {environment}"


def test_a_windows_environment_is_confirmed_by_its_folder():
    log = 'File "D:\\Comfy UI\\python_embeded\\Lib\\site-packages\\torch\\amp.py", line 1\n'
    [finding] = explain_text(log + "RuntimeError: Current CUDA Device does not support bfloat16")
    assert finding.confirm == 'gpumatrix check --python "D:\\Comfy UI\\python_embeded" -- -k test_matmul_bf16'
