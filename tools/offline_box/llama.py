"""llama-cpp-python for the box: a small source archive, and the wheel that the box builds from it."""

from __future__ import annotations

import re
import tarfile
from pathlib import Path

from . import cuda12
from .wheels import Files

VERSION = "0.3.36"
SOURCE_FOLDER = "llama-cpp-python"
WHEEL = f"llama_cpp_python-{VERSION}-py3-none-linux_x86_64.whl"
#: llama.cpp's own list of PTX for a portable build. One build costs far less than one for each card.
ARCHITECTURES = (50, 61, 70, 75, 80, 90)
CMAKE_ARGS = (
    "-DGGML_CUDA=ON",
    "-DCMAKE_CUDA_ARCHITECTURES=" + ";".join(f"{number}-virtual" for number in ARCHITECTURES),
    f"-DCMAKE_CUDA_FLAGS=--threads={len(ARCHITECTURES)}",
    "-DCMAKE_CXX_FLAGS_RELEASE=-O1",
    "-DGGML_CUDA_FA=OFF",
    "-DGGML_CUDA_FA_QUANTS=f16-f16",
    "-DGGML_CUDA_NCCL=OFF",
    "-DGGML_NATIVE=OFF",  # the wheel may be used on another box
    "-DGGML_CCACHE=OFF",
    "-DLLAMA_OPENSSL=OFF",
    "-DLLAVA_BUILD=OFF",
)

_NEEDED_SOURCE = re.compile(
    r"""
    CMakeLists\.txt | pyproject\.toml | PKG-INFO | README\.md | LICENSE\.md | llama_cpp/.*
    | vendor/llama\.cpp/(
        CMakeLists\.txt | LICENSE | (cmake|common|include|src|vendor|examples/training)/.*
        | ggml/(CMakeLists\.txt | (cmake|include)/.* | src/([^/]* | ggml-(cpu|cuda)/.*))
    )""",
    re.VERBOSE,
)
_CUDA = f"{SOURCE_FOLDER}/vendor/llama.cpp/ggml/src/ggml-cuda"
#: Kernels that a Llama with f32, f16, q8_0 or q4_0 weights never launches without flash attention.
_IDLE_SOURCE = re.compile(
    r"""(
        template-instances/(?!fattn-vec-instance-f16-f16 | mmf-instance-ncols_1\. | mmq-instance-q[48]_0\.).*
        | add-id | allreduce | arange | argsort | col2im.* | conv[-23].* | cumsum | diag | dsv4.* | fattn-tile
        | gated.* | gla | im2col | mean | moe.* | pad.* | pool.* | roll | snake | solve_tri | ssm.* | top-k
        | tri | tsembd | upscale | wkv
    )\.cu""",
    re.VERBOSE,
)
#: Variants that take most of the compiler's time, for types and batch sizes that the checks do not have.
#: Each switch or chain that loses a branch ends in an abort.
_IDLE_BRANCHES = {
    "mmvq.cu": rb"case GGML_TYPE_(?!Q[48]_0:)\w+:\s+mul_mat_vec_q_switch_ncols_dst<.*?break;",
    "mmq.cuh": rb"case +(?!8:|16:|24:|32:)\d+:\s+launch_mul_mat_q<.*?break;",
    "mmvf.cu": rb"case [3-8]:\s+launch_mul_mat_vec_f_cuda<.*?break;|case GGML_TYPE_BF16: \{.*?\} break;",
    "binbcast.cu": rb"else if \(src0->type == GGML_TYPE_B?F16 [^{]*\{\s+(op\(\)|launch_bin).*?;\s+\}",
}
# The build copies each library six times. The loader asks for the `.so.0`, and the bindings for two by name.
_SPARE_COPY = re.compile(r"(lib|include|bin)/.*|llama_cpp/lib/(?!lib(llama|ggml)\.so$|.*\.so\.0$).*")


def trim_source(sdist: Path) -> Files:
    files = {}
    with tarfile.open(sdist) as archive:
        for item in archive:
            name = item.name.partition("/")[2]
            if item.isfile() and _NEEDED_SOURCE.fullmatch(name) and (member := archive.extractfile(item)):
                files[f"{SOURCE_FOLDER}/{name}"] = member.read()
    files[f"{SOURCE_FOLDER}/CMakeLists.txt"] += Path(__file__).with_name("finetune.cmake").read_bytes()
    files[f"{_CUDA}/CMakeLists.txt"] += Path(__file__).with_name("left_out.cmake").read_bytes()
    for name, branch in _IDLE_BRANCHES.items():
        files[f"{_CUDA}/{name}"] = re.sub(branch, b"", files[f"{_CUDA}/{name}"], flags=re.DOTALL)
    return {n: data for n, data in files.items() if not _IDLE_SOURCE.fullmatch(n.removeprefix(f"{_CUDA}/"))}


def trim_wheel(files: Files) -> Files:
    return {
        name: cuda12.relinked_to_13(data) if "libggml-cuda" in name else data
        for name, data in files.items()
        if not _SPARE_COPY.fullmatch(name)
    }
