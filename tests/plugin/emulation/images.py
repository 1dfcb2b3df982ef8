"""Small cubins and fatbins, with the fields that the preloaded library reads."""

import struct

from tests.support.binaries import MAGIC, elf, entry

_SYMBOL_TABLE = 2


def cubin(sm, managed=False, **bodies):
    """`bodies` are kernels, with the bytes of their machine code."""
    sections = {".symtab": struct.pack("<IBB18x", 0, 1, 4 * managed)}
    image = bytearray(elf({**sections, **{f".text.{name}": bytes(size) for name, size in bodies.items()}}))
    (table,) = struct.unpack_from("<Q", image, 40)
    struct.pack_into("<I", image, 48, sm)
    struct.pack_into("<I", image, table + 64 + 4, _SYMBOL_TABLE)
    return bytes(image)


def fatbin_of(**payloads):
    entries = b"".join(
        entry(image, payload + bytes(-len(payload) % 8)) for image, payload in payloads.items()
    )
    return struct.pack("<IHHQ", MAGIC, 1, 16, len(entries)) + entries
