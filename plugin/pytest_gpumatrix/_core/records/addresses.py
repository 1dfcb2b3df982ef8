"""Finds the addresses of machines and people in a text, by their form."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable

_PUBLIC_HOSTS = ("github.com", "huggingface.co", "nvidia.com", "pytorch.org", "python.org", "pytest.org")
_DOMAINS = (
    "com|org|net|edu|gov|mil|io|ai|co|cloud|internal|intra|local|localdomain|lan|corp|cluster|example"
    "|uk|de|fr|ch|nl|se|no|fi|dk|es|it|pl|cz|at|be|eu|ru|cn|jp|kr|tw|hk|sg|in|il|au|nz|ca|br"
)
_LABEL = r"[a-zA-Z\d][a-zA-Z\d-]{0,62}"
_ADDRESS = re.compile(
    r"(?<![\w+-])(?:"
    rf"[\w.+-]{{1,64}}@{_LABEL}(?:(?:\.{_LABEL}){{0,8}}\.[a-zA-Z]{{2,20}}\b|(?=:))"  # a mailbox or a login
    r"|(?:[\da-fA-F]{2}[:-]){5}[\da-fA-F]{2}(?![\w:])"  # a network card
    r"|ip(?:-\d{1,3}){4}(?:\.[\w-]+)*"  # a cloud machine
    r")"
    r"|(?<![\w.])(?P<four>\d{1,3}(?:\.\d{1,3}){3})(?!\w|\.\d)"
    r"|(?<![\w:])(?P<six>(?:[\da-fA-F]{0,4}:){2,7}[\da-fA-F]{0,4})(?![\w:])"
    rf"|(?<![\w.-])(?P<host>(?:{_LABEL}\.){{1,8}}(?:{_DOMAINS}))(?![\w(-]|\.\w)"
)
#: NVIDIA's versions have four numbers too, as in `nvidia-curand-cu12==10.3.5.147`.
_BEFORE_A_VERSION = re.compile(
    r"(?:[=<>~!]=|[<>]|cu\d+-|(?:version|release|nccl|\bcu[a-z]+|cu\d+)\W{0,4})$", re.IGNORECASE
)
_ABOUT_A_NETWORK = re.compile(
    r"connect|host|addr|socket|server|proxy|peer|client|\bip\b|\bport\b", re.IGNORECASE
)
_PYTHON_NAME = re.compile(r"(?:self|cls|torch|model|module|scipy|os|threading)\.")


def is_public(host: str) -> bool:
    return f".{host}".endswith(tuple(f".{public}" for public in _PUBLIC_HOSTS))


def without_addresses(text: str, mark: Callable[[str], str] = lambda address: "<address>") -> str:
    return _ADDRESS.sub(lambda found: mark(found[0]) if _is_private(found) else found[0], text)


def _is_private(found: re.Match[str]) -> bool:
    before, after = (
        found.string[max(found.start() - 80, 0) : found.start()],
        found.string[found.end() : found.end() + 80],
    )
    has_port = bool(re.match(r":\d{2,5}\b|', \d{2,5}\)", after))
    if host := found["host"]:
        is_name_of_code = _PYTHON_NAME.match(host) or (
            host.count(".") == 1 and not re.search("com$|edu$", host)
        )
        return not is_public(host) and (has_port or not is_name_of_code)
    if not found["four"] and not found["six"]:
        return True
    try:
        address = ipaddress.ip_address(found[0])
    except ValueError:
        return False
    if address.is_loopback or address.is_unspecified:
        return False
    if found["six"]:  # and not a slice, or a name in C++
        return len(found[0].partition(":")[0]) == 4 and bool(re.match(r"[23f]", found[0], re.IGNORECASE))
    line = before.rpartition("\n")[2] + after.partition("\n")[0]
    could_be_a_version = (first := address.packed[0]) < 14
    if has_port or not could_be_a_version:
        return True
    return not _BEFORE_A_VERSION.search(before) and (first == 10 or bool(_ABOUT_A_NETWORK.search(line)))
