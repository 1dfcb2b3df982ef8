"""A compiler or linker misses a header or a name of CUDA's or torch's."""

from __future__ import annotations

import re

from .refusal import Refusal, pattern

_NO_HEADER = r"no such file|cannot open (?:source|include) file|file not found"
_NO_NAME = r"not declared|undeclared|is undefined|unknown type name|not name a type"
_COMPILE_ERROR = pattern(
    rf"error.{{0,200}}(?:{_NO_HEADER}|{_NO_NAME}|no member|not a member|not a template|incomplete"
    r"|(?:suitable|cannot) conver)"
)
_TOOLKIT_HEADER = pattern(
    r"(?<![a-z])(?:cu[a-z]{2}|nv|nccl|thrust/|vector_types|cub/|crt/)[\w/]{0,40}\.(?:h|cuh)\b"
)
_Q = r"['\"\u2018\u2019`]"
_OF_THE_TOOLKIT = r"(?:cu(?:da|blas|sparse|solver|tensormap|_)|__nv_)\w{0,80}"
_TOOLKIT_NAME = pattern(
    rf"{_Q}{_OF_THE_TOOLKIT}\W{{1,3}}(?:was |does )?(?:{_NO_NAME})",
    rf"(?:type name|undeclared identifier) {_Q}{_OF_THE_TOOLKIT}",
)
#: What the headers of one major release have and those of the next lack.
_REMOVED = {
    "CUDA 12": pattern(
        r"cuda(?:un)?bind(?:texture|surface)|cudaget(?:texture|surface)reference|(?:texture|surface)reference",
        rf"{_Q}?\b(?:texture|surface){_Q}? (?:is not a template|is undefined|does not name)",
        r"cusparse(?:[sdczx](?:csr(?:sv|sm|gemm)2|cs[rc]2dense|dense2cs[rc]|axpyi|gemmi|gthr|roti|sctr)"
        r"|algmode_t|_(?:coomm|coomv|csrmm|csrmv|mm|mv)_alg)|csr(?:sv|sm|gemm)2info_t",
    ),
    "CUDA 13": pattern(
        r"cudadeviceprop.{0,30}member.{0,12}(?:(?:memory)?clockrate|computemode|deviceoverlap|kernelexectimeout"
        r"|maxtexture1dlinear|singletodouble|cooperativemultidevice)",
        r"cudathread(?:synchronize|exit|[gs]et(?:limit|cacheconfig))|cooperativekernelmultidevice|multi_grid",
        rf"{_Q}cub{_Q} has no member {_Q}(?:sum|max|min|laneid){_Q}",
    ),
}
_OF_A_LIBRARY = pattern(
    rf"{_Q}(?:cudnn|nccl)\w{{1,80}}{_Q}|{_Q}(?:thrust|cub|nvinfer1[\w:]{{0,60}}){_Q} has no member",
    rf"member of {_Q}(?:thrust|cub|nvinfer1)",
)
_TORCH_API = pattern(
    r"(?<![a-z])(?:thc?[a-z]{0,9}/th|aten/|c10/|at_[a-z]|thc[a-z])",
    r"(?<![a-z])(?:at|c10|torch)(?:::|['\"\u2019])",
)


def of_a_header(message: str) -> Refusal | None:
    if not _COMPILE_ERROR.search(message):
        return None
    complaint = message[message.index("error") :]
    for release, names in _REMOVED.items():
        if names.search(complaint):
            return Refusal("file", about=f"removed in {release}")
    if _TOOLKIT_HEADER.search(complaint):
        return Refusal("file", about="header")
    if _TOOLKIT_NAME.search(complaint):
        return Refusal("file", about="name of the toolkit")
    if _OF_A_LIBRARY.search(complaint):
        return Refusal("file", about="name of a library")
    is_of_a_source = re.search(r"\.(?:h|cpp|cuh?|cc)\b|error ?: identifier", message)
    return Refusal("file", about="source") if is_of_a_source and _TORCH_API.search(complaint) else None
