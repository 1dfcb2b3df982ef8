"""A file, a package, a part of the toolkit or a library's CUDA support is not there."""

from __future__ import annotations

import re

from ..programs import is_an_extension, program_of_word
from .refusal import CANNOT, Refusal, near, pattern

#: Whose file it is, by its name. Where a message names several, the first sort is the cause of the rest.
_FILES = {
    "driver": r"libcuda|nvcuda|libnvcuvid|libnvoptix|libnvidia-[a-z]{2,20}|(?<=-l)cuda(?!rt)",
    "tensorrt": r"nv(?:infer|onnxparser)\w{0,20}",
    # CTranslate2's wheels hold only the file of cuDNN that loads the others.
    "part of cudnn": r"cudnn[_\s]ops\w{0,12}",
    "toolkit": r"(?:cu(?:dart|blas|dnn|sparse|fft|rand|solver|tensor|pti|file)|nccl(?!-)|npp|zlibwapi"
    r"|nv(?:rtc|jitlink|toolsext|shmem|jpeg|vm|tx))[\w-]{0,40}",
    "torch": r"lib(?:torch(?:_\w{1,20})?|c10\w{0,9})",
}
_SUFFIX = r"\.(?:so(?![a-z]{3})|dll|pyd)"
_LOAD_FAILS = (
    rf"(?:{CANNOT}|failure|error) (?:dynamically )?(?:find|load|locate|open|dlopen)"
    r"|loadlibrary failed|which depends on"
)
_IS_NOT_THERE = (
    r"[\W\d]{0,20}(?:cannot open shared|(?:is |was )?not found(?! in any)|is missing"
    rf"|{CANNOT} be (?:found|loaded)|or one of its dep|.{{0,40}}not configured)"
)
_ABSENT_FILES = {
    sort: pattern(
        rf"(?:{name}){_SUFFIX}{_IS_NOT_THERE}",
        rf"(?:{_LOAD_FAILS}).{{0,40}}?(?:[/\\][^\s:]{{0,200}}?)?(?:{name}){_SUFFIX}",
        rf"cannot find -l(?:{name})",
    )
    for sort, name in _FILES.items()
}
#: Windows' number for a library that is not found, or needs one that is not.
_NO_DLL = r"load library.{0,20}\b126\b"
_A_BINARY = pattern(
    _SUFFIX,
    r"-l(?:cu|nv|nccl)",
    "dll load|winerror 127|procedure entry",
    r"load (?:lib[a-z]|shared librar)",
    _NO_DLL,
)
_UNLOADABLE = pattern(
    rf"(?:{_LOAD_FAILS}).{{0,300}}(?:{_SUFFIX}|shared librar|\blib(?!rar))", "dll load failed", _NO_DLL
)
#: An extension that is compiled on first use leaves no file where that fails.
_UNBUILT = pattern(r"(?:torch_extensions/\S{1,99}|(?<![\w-])(?!lib)\w{1,60}_(?:cuda|ext))\.so: cannot open")
#: A library's operators are registered as its extension is loaded.
_NO_OPERATOR = pattern(r"no such operator (?!aten|c10|prim|torchvision|torchaudio)([a-z]\w{1,40})::")
#: The file is there, and lacks a function that another one asks it for.
_OF_ANOTHER_VERSION = pattern(r"(?:win|with )error 127|procedure (?:could not|entry)")
#: The loader gives a reason of its own: the page file, a file of the system's, or a symbol.
_OTHER_REASON = pattern(r"error 1455|cannot open shared|undefined symbol|glibc|cxxabi|libnccl-")

_IS_ABSENT = pattern(
    r"(?:not|n'?t) (?:be |been |able to be )?(?:found|loaded|installed|located|recognized|detected|set\b)",
    "not exist|requires (?=(?:the )?(?:cuda|compiled) extension)",
    r"missing|not available|not (?:in|on) (?:the |your )?path|\bno\s[\w\s+]{1,30} found",
    rf"{CANNOT} (?:dynamically )?(?:find|load|locate|dlopen|import|invoke|detect)"
    r"|(?:needs?|needed|required) to be installed",
    r"cannot find the file|cannot execute",
    r"no such file(?: or directory\W{0,4}\S{0,200}(?=nvcc))?",
)
_PART = pattern(
    r"(?P<nvcc>(?<![a-z-])(?:nvcc|ptxas|cuobjdump"
    r"|cuda(?: compiler| toolkit| toolset|_home|_compiler|_toolkit_root_dir|_nvcc_executable|toolkit)"
    r"|default cuda arch\w*)(?![\w-]))",
    r"(?P<ninja>(?<![\w.])ninja(?![\w.:]))",
    r"(?P<compiler>cl\.exe|\bc(?:\+\+)?\scompiler|msvc|nmake|cmake_c(?:xx)?_compiler|visual studio"
    r"|cc1plus|linker `(?:cc|link\.exe)"
    r"|(?:(?<![\w.-])|(?<=gnu-))(?:gcc|g\+\+|c\+\+(?=: ))(?![\w./-]))",
    r"(?P<extension>(?:cuda|c\+\+|custom|compiled|fused) (?:extension|ops|operators)"
    r"|[a-z_] kernels|\w_ext\b|_ops library)",
    r"(?P<library>(?<![\w/])(?:lib)?(?:cudnn|cublas|cusparse|cusolver|cufft|cudart|nvrtc|nvvm|nccl|nvtoolsext)"
    r"(?![a-z_-]| info)|libdevice|(?:cuda|gpu) (?:runtime |driver )?librar|\bcuda (?:was|could|can))",
)

_FAILED_BUILD = pattern(r"(?:could not build|failed building) wheels? for ([a-z][\w-]{1,40})")
_OLD_COMPILER = pattern(
    r"too old version of gcc", r"c\+\+\d\d (?:or later )?(?:compatible )?compiler is required"
)

_GPU = r"(?:nvidia )?(?:gpu|cuda|cublas)"
_WITHOUT_CUDA = pattern(
    rf"(?:not|n't) (?:been )?(?:compiled|buil[td]|installed) (?:with|for) {_GPU}"
    r"(?! kernel| arch|\W{0,2}\d)",
    rf"(?:compiled|built) without (?:support for |the )?\W?{_GPU}",
    rf"{_GPU}\W? (?:support|back-?end) (?:is |was )?(?:not |un)(?:available|found|compiled|built)",
    r"(?:compiled with|built with|for) (?:the )?cpu[\s_-]only",
    rf"(?:without|no) {_GPU} support(?!ed)",
    rf"{_GPU}[a-z\s]{{0,20}} not enabled",
    r"(?:using|installed|have|is) (?:the |an? )?(?:[\w-]{1,20} )?cpu(?:[\s-]only)? (?:version|build|package)",
    rf"(?:install|use) (?:the |an? )?(?:[\w-]{{1,20}} with )?{_GPU}(?:[\s-]enabled)? (?:version of|build)",
    r"requires cuda,? (?:which|but it) is not available|does not support cuda device",
    r"(?:compile|build) with .{0,25}(?:use|with|enable)_(?:cuda|gpu)",
    r"please use [\w-]{1,20} with gpu version",
    rf"unknown backend:? \W?{_GPU}|only cpu ops|does not support gpu offload",
)

#: CUDA's own "no CUDA-capable device" is left out, since only a build with CUDA can say it.
_SEES_NO_GPU = pattern(
    r"\bno (?:usable |compatible |supported |nvidia )?"
    r"(?:gpus?(?:/tpu| backend)?|graphics cards?|cuda (?:devices?|runtime))"
    r" (?:has been |was |were |is |are )?(?:found|detected|available)",
    r"(?<![\w-])(?:cuda|gpu)(?: environment| device)? (?:is |was |is required but )?"
    r"(?:not |un)(?:availab|detected)",
    r"invalid cuda \W?device=\d",
    rf"(?:{CANNOT}|not able to) (?:find|detect|use) (?:an? |any )?(?:nvidia )?(?:gpu|torch accelerator)",
    r"no visible gpu|\bgpu is (?:required|needed)|running on (?:the )?cpu.{0,80}(?:cuda|gpu)",
)

_ASKED_TO_INSTALL = pattern(
    r"\b(?P<name>[a-z][\w-]{1,40})\W{0,2} (?:kernel )?(?:package |library |module )?"
    r"(?:is |was |seems to be )?"
    r"(?:not (?:installed|available|found)|unavailable)",
    r"\b(?P<needed>[a-z][\w-]{1,40})\W{0,2} (?:package |library )?"
    r"(?:(?:must|needs to|to) be installed|is required)",
    r"(?:(?:pip|please|how to) install (?:-u )?|metadata was found for |error: no\s)"
    r"\W?(?P<other>[a-z][\w-]{1,40})"
    r"\b(?! libraries)",
    rf"(?:{CANNOT} import|importerror: .{{0,80}}requires(?: either| the)?) "
    rf"\W?(?P<imported>[a-z][\w-]{{1,40}})"
    r"(?![\w-]|\.\w|\W{0,2}[<>=\d])",
)
_ASKED_TO_BUILD = pattern(
    r"please (?:re)?(?:compile|build) (?:the )?(?P<name>[a-z][\w-]{2,60}) (?:cuda )?(?:op|extension|kernel)",
    r"extension (?P<unbuilt>[a-z]\w{1,40})[\w.]{0,40} (?:has not been|is not|was not) (?:built|compiled)",
)
#: The names that people give to packages of kernels.
_OF_KERNELS = re.compile(
    r"(?:^|[_-])(?:cuda|cu1[1-3]x?|attn|gemm|fused|flash|triton|knn|chamfer|ops)(?:[_-]|$)"
    r"|attention|rasteriz|pointnet|raymarch"
)
_OPTIONAL_WITHOUT_KERNELS = ("accelerate", "peft", "optimum", "kernels")
#: Whatever library such a message asks for serves the GPU.
_OPTION_FOR_THE_GPU = pattern(r"(?:quantiz|attention|kernel).{0,200}pip install \W?([a-z][\w-]{1,40})")


def of_a_file(message: str) -> Refusal | None:
    """The loader's words differ with the system and the caller. The file's name tells what is wrong."""
    if not _A_BINARY.search(message):
        return None
    if _OF_ANOTHER_VERSION.search(message):
        return Refusal("file", about="another version")
    if "1455" not in message and "undefined symbol" not in message:
        for sort, absent in _ABSENT_FILES.items():
            if absent.search(message):
                return Refusal("file", about=sort)
    if _UNBUILT.search(message):
        return Refusal("part", about="extension")
    is_unexplained = _UNLOADABLE.search(message) and not _OTHER_REASON.search(message)
    return Refusal("part", about="binary") if is_unexplained else None


def of_a_part(message: str) -> Refusal | None:
    if (build := _FAILED_BUILD.search(message)) and is_a_gpu_package(build[1]):
        return Refusal("part", about="failed build", package=build[1])
    if _OLD_COMPILER.search(message):
        return Refusal("part", about="old host")
    parts = filter(None, (near(message, absent, _PART) for absent in _IS_ABSENT.finditer(message)))
    return next((Refusal("part", about=part.lastgroup or "") for part in parts), None)


def of_cuda_support(message: str) -> Refusal | None:
    if operator := _NO_OPERATOR.search(message):
        return Refusal("part", about="extension", package=operator[1])
    return Refusal("part", about="CUDA support") if _WITHOUT_CUDA.search(message) else None


def of_a_gpu(message: str) -> Refusal | None:
    return Refusal("part", about="GPU") if _SEES_NO_GPU.search(message) else None


def of_a_package(message: str) -> Refusal | None:
    if unbuilt := _ASKED_TO_BUILD.search(message):
        return Refusal("part", about="unbuilt", package="".join(unbuilt.groups("")))
    names = ("".join(each.groups("")) for each in _ASKED_TO_INSTALL.finditer(message))
    name = next((name for name in names if is_a_gpu_package(name) or is_named_for_kernels(name)), None)
    if not name and (option := _OPTION_FOR_THE_GPU.search(message)):
        name = option[1]
    is_an_error = re.search("error|exception|metadata was|requires", message)
    return Refusal("part", about="package" if is_an_error else "notice", package=name) if name else None


def is_named_for_kernels(module: str) -> bool:
    """One such word alone is more often a file of the program's own."""
    found = _OF_KERNELS.search(module)
    return bool(found and found[0] != module and not program_of_word(module))


def is_a_gpu_package(name: str) -> bool:
    program = program_of_word(name)
    holds_kernels = program and program.holds_kernels and not program.part_of and not is_an_extension(name)
    return bool(holds_kernels or name in _OPTIONAL_WITHOUT_KERNELS)
