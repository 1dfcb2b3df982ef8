"""Tiny libraries that ask things of the dynamic loader."""

import struct

from tests.support.binaries import elf, fatbin


def linked_elf(
    images="", *, needs=(), strings=(), takes=(), weak=(), exports=(), stack_flags=6, run_path=(), own_name=()
):
    texts = (*needs, *takes, *weak, *exports, *run_path, *own_name)
    names = b"\0" + b"".join(name.encode() + b"\0" for name in texts)
    dynamic = [*((1, name) for name in needs), *((29, folders) for folders in run_path)]
    dynamic += [(14, name) for name in own_name]

    def place(name):
        return names.index(b"\0" + name.encode() + b"\0") + 1

    kinds = ((takes, 0x12, 0), (weak, 0x22, 0), (exports, 0x12, 1))
    symbols = (struct.pack("<IBxH16x", place(n), info, section) for ns, info, section in kinds for n in ns)
    sections = {
        ".dynsym": bytes(24) + b"".join(symbols),
        ".dynstr": names,
        ".rodata": b"\0" + b"".join(text.encode() + b"\0" for text in strings),
        ".dynamic": b"".join(struct.pack("<qQ", tag, place(name)) for tag, name in dynamic) + bytes(16),
    }
    stack = struct.pack("<II48x", 0x6474E551, stack_flags)
    file = bytearray(elf(sections | ({".nv_fatbin": fatbin(images)} if images else {}), before=stack))
    struct.pack_into("<Q", file, 32, 64)
    struct.pack_into("<H", file, 56, 1)
    return bytes(file)


def linked_pe(images="", *, imports=None, strings=(), name="x.dll", exports=()):
    """`imports` maps each DLL to the names that are taken from it."""
    base, data = 0x1000, bytearray(b"\0")

    def add(content):
        data.extend(content)
        return base + len(data) - len(content)

    def text(words):
        return add(words.encode() + b"\0")

    for each in strings:
        text(each)
    entries = b""
    for dll, names in (imports or {}).items():
        hints = [add(b"\0\0" + each.encode() + b"\0") for each in names]
        entries += struct.pack("<I8xI4x", add(struct.pack(f"<{len(hints) + 1}Q", *hints, 0)), text(dll))
    import_table = add(entries + bytes(20))
    exported = add(struct.pack(f"<{len(exports)}I", *map(text, exports)))
    export_table = add(struct.pack("<12xI8xI4xI4x", text(name), len(exports), exported))
    sections = {".rdata": bytes(data)} | ({".nv_fatb": fatbin(images)} if images else {})
    optional = struct.pack("<H110xI4xI116x", 0x20B, export_table, import_table)
    start, table, body = 128 + 24 + len(optional) + 40 * len(sections), b"", b""
    for number, (title, content) in enumerate(sections.items()):
        size, address = len(content), base + (number << 24)
        table += struct.pack("<8sIIII16x", title.encode(), size, address, size, start + len(body))
        body += content
    header = struct.pack("<60sI64x4s2xH12xH2x", b"MZ", 128, b"PE\0\0", len(sections), len(optional))
    return header + optional + table + body
