"""Python's words for a module, a name or an argument that a library does not have."""

from __future__ import annotations

import builtins
import re
import sys

from ..programs import is_an_extension, program_of_word, program_with
from ..source_index import argument_key, attribute_key, member_key
from .absences import is_a_gpu_package, is_named_for_kernels
from .refusal import Refusal, pattern

_Q = r"['\"\u2018\u2019`]"
_NO_MODULE = pattern(rf"no module named {_Q}?([\w.]{{1,99}})")
#: A file of the user's has the package's name.
_SHADOWED = pattern(rf"{_Q}\w{{1,99}}{_Q} is not a package")
_NOT_IN_MODULE = pattern(
    rf"cannot import name {_Q}?(?P<name>\w{{1,99}}?){_Q}?(?: from {_Q}?(?P<module>[\w.]{{1,160}})|\W|$)",
    rf"module {_Q}?(?P<owner>[\w.]{{1,160}}){_Q}? has no attribute {_Q}?(?P<attribute>\w{{1,99}})",
    r"attributeerror: (?P<dotted>\w{1,60}(?:\.\w{1,60}){0,4})\.(?P<last>\w{1,99})$",
)
_NOT_IN_OBJECT = pattern(
    rf"{_Q}(?:[\w.]{{0,99}}\.)?(\w{{1,99}}){_Q} (?:object )?has no attribute {_Q}(\w{{1,99}})"
)
_NOT_IN_CLASS = pattern(r"attributeerror: (\w{1,99}) has no attribute (\w{1,99})")
_WRONG_CALL = pattern(
    r"(?<!\w)(?:(\w{1,99})\.)?(\w{1,99})\(\) (?:got (?:an )?unexpected|got multiple values for"
    rf"|missing \d\d? required|takes [\w\s]{{1,20}}?) "
    rf"(?:keyword |positional )?arguments?(?::? {_Q}(\w{{1,99}}))?"
)
_WRONG_NATIVE_CALL = pattern(r"\b(\w{1,99})\(\): incompatible function arguments")
_FAILED_IMPORT = pattern(r"error: failed to import ([a-z]\w{1,40})\.[a-z]")
_UNDEFINED = pattern(rf"nameerror: name {_Q}(\w{{1,99}}){_Q} is not defined")
#: A missing attribute of one of these comes from a wrong value, which no release explains.
_VALUES = {"nonetype", "tensor", "ndarray", "namespace", "function", *map(str.lower, dir(builtins))}
_ABOUT_THE_GPU = re.compile("gpu|cuda")


def of_a_name(message: str) -> Refusal | None:
    if found := _NO_MODULE.search(message):
        return None if _SHADOWED.search(message) else _of_a_module(*found[1].rstrip(".").split("."))
    if found := _NOT_IN_MODULE.search(message):
        path = found["module"] or found["owner"] or found["dotted"] or ""
        name = found["name"] or found["attribute"] or found["last"]
        module = path.removeprefix("google.").partition(".")[0]
        if module in sys.stdlib_module_names:
            return None
        lacks_cuda = found["owner"] and module != "torch" and name != "cuda" and _ABOUT_THE_GPU.search(name)
        if is_an_extension(name) or (lacks_cuda and is_a_gpu_package(module)) or path == "cv2.cuda":
            return Refusal("part", about="extension", package=module)
        about = "import" if found["name"] else "member"
        return Refusal("name", about, module, names=(name,), key=member_key(path, name) if path else "")
    if found := _UNDEFINED.search(message):
        return _of_an_undefined(found[1])
    if found := _NOT_IN_OBJECT.search(message) or _NOT_IN_CLASS.search(message):
        if found[1] == "module" and _ABOUT_THE_GPU.search(found[2]) and program_with([found[2]]):  # Python 2
            return Refusal("part", about="extension", names=(found[2],))
        key = attribute_key(found[1], found[2])
        return None if found[1] in _VALUES else Refusal("name", "attribute", names=found.groups(), key=key)
    if found := _WRONG_CALL.search(message):
        key = argument_key(*found.groups("")) if "unexpected" in found[0] else ""
        return Refusal("name", "argument", names=found.groups(""), key=key)
    if found := _WRONG_NATIVE_CALL.search(message):
        return Refusal("name", "argument", names=found.groups(""))
    return None


def of_a_failed_import(message: str) -> Refusal | None:
    """A part of an installed library does not load, and the reason is not one that is known."""
    found = _FAILED_IMPORT.search(message)
    return Refusal("name", "unloadable", found[1]) if found and program_of_word(found[1]) else None


def _of_an_undefined(name: str) -> Refusal:
    """Libraries go on after an import has failed, and miss its names later."""
    if is_an_extension(name):
        return Refusal("part", about="extension", names=(name,))
    starts = (name[: each.start()] for each in re.finditer("_|$", name))
    if package := next(filter(is_a_gpu_package, starts), None):
        return Refusal("part", about="package", package=package)
    return Refusal("name", "attribute", names=(name,))


def _of_a_module(package: str, *inside: str) -> Refusal | None:
    if not inside and (is_an_extension(package) or is_named_for_kernels(package)):
        return Refusal("part", about="unbuilt", package=package)
    if package != "torch" and is_an_extension((package, *inside)[-1]):  # the last is the absent one
        return Refusal("part", about="extension", package=package)
    if inside:
        key = member_key(".".join((package, *inside[:-1])), inside[-1])
        return Refusal("name", "import", package, names=(inside[-1],), key=key)
    if package == "torch":
        return Refusal("part", about="torch")
    if is_a_gpu_package(package):
        return Refusal("part", about="package", package=package)
    return Refusal("part", about="dependency", package=package) if program_of_word(package) else None
