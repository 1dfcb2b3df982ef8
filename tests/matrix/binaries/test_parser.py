import io
import struct
import zipfile
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpumatrix._base.errors import UserError
from gpumatrix._binaries.code import GpuCode
from gpumatrix._binaries.library import read_library
from gpumatrix._binaries.sources import Corrupt, FileSource, StreamSource
from gpumatrix._binaries.wheel import scan_wheel
from pytest_gpumatrix._core.capability import Capability
from tests.support.binaries import MAGIC, elf, entry, fatbin, library, pe, zipped


def from_disk(content):
    return read_library(FileSource(io.BytesIO(content)))


def from_stream(content):
    return read_library(StreamSource(io.BytesIO(content), len(content)))


def outcome(read, content):
    try:
        return read(content)
    except Corrupt:
        return "corrupt"


both_readers = pytest.mark.parametrize("read", [from_disk, from_stream])
images = st.builds(
    "{}_{}{}".format,
    st.sampled_from(["sm", "compute", "lto"]),
    st.sampled_from([35, 61, 90, 100, 120]),
    st.sampled_from(["", "a", "f"]),
)
fatbins = st.lists(st.lists(images, max_size=4).map(" ".join), min_size=1, max_size=4)
containers = st.sampled_from(
    [elf, pe, lambda s: elf(s, names_first=True, table_first=True), lambda s: elf(s, bits=32)]
)
libraries = st.builds(lambda f, o, c: library(*f, objects=o, container=c), fatbins, fatbins, containers)


@given(
    fatbins, containers, st.binary(max_size=40), st.sampled_from([64, 72, 120]), st.sampled_from([0, 8, 4096])
)
def test_lists_exactly_what_was_put_in(groups, container, payload, header_size, padding):
    section = b"".join(fatbin(g, payload=payload, header_size=header_size) + bytes(padding) for g in groups)
    content = container({".nv_fatbin": section})
    words = " ".join(groups).split()
    for code in (from_disk(content), from_stream(content)):
        assert code.count(ptx=False) == Counter(w for w in words if w.startswith("sm"))
        assert code.count(ptx=True) == Counter(
            w.replace("compute", "sm") for w in words if w.startswith("compute")
        )


@given(libraries, st.data())
def test_a_cut_off_library_is_refused(content, data):
    cut = content[: data.draw(st.integers(0, len(content) - 1))]
    assert outcome(from_disk, cut) == outcome(from_stream, cut) == "corrupt"


@given(libraries, st.data())
def test_damage_gives_the_same_list_or_error_in_a_stream_as_on_disk(content, data):
    damaged = bytearray(content)
    patches = st.one_of(
        st.binary(min_size=1, max_size=8), st.sampled_from([bytes(8), b"\xff" * 8, fatbin("sm_50")])
    )
    for place, patch in data.draw(
        st.lists(st.tuples(st.integers(0, len(content)), patches), min_size=1, max_size=4)
    ):
        damaged[place : place + len(patch)] = patch
    assert outcome(from_stream, bytes(damaged)) == outcome(from_disk, bytes(damaged))


@given(st.sampled_from([b"\x7fELF\2\1", b"\x7fELF\1\2", b"MZ"]), st.binary(max_size=300))
def test_noise_is_refused(start, noise):
    assert outcome(from_disk, start + noise) == outcome(from_stream, start + noise) == "corrupt"


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("change", [0x01, 0x80, 0xFF])
def test_no_changed_byte_of_a_wheel_changes_the_list(method, change):
    content = zipped({"x/a.so": library("sm_61 sm_75"), "x/b.so": library("sm_80")}, method)
    truth = scan_wheel(io.BytesIO(content), "x.whl").libraries
    refused = 0
    for place in range(len(content)):
        damaged = content[:place] + bytes([content[place] ^ change]) + content[place + 1 :]
        try:
            assert scan_wheel(io.BytesIO(damaged), "x.whl").libraries == truth, place
        except UserError:
            refused += 1
    assert refused > len(content) // 2


@both_readers
def test_a_fatbin_outside_the_sections_or_inside_a_payload_is_not_listed(read):
    section = fatbin("sm_75", payload=fatbin("sm_35"))
    swallows_the_section = (
        struct.pack("<IHHQ", MAGIC, 1, 16, 64 + len(section)) + entry("sm_52", section)[:64]
    )
    content = elf({".nv_fatbin": section, ".rodata": fatbin("sm_50")}, before=swallows_the_section)
    assert read(content).count(ptx=False) == {"sm_75": 1}


class CountedStream(io.BytesIO):
    read_in_all = 0

    def read(self, count):
        data = super().read(count)
        self.read_in_all += len(data)
        return data


@pytest.mark.parametrize(("names_first", "passes"), [(False, 1), (True, 2)])
def test_a_large_member_is_inflated_once_unless_its_names_lie_far_back(names_first, passes):
    content = elf({".nv_fatbin": fatbin("sm_61 sm_75", payload=b"\1" * 2**20) * 12}, names_first=names_first)
    stream = CountedStream(content)
    assert read_library(StreamSource(stream, len(content))).count(ptx=False) == {"sm_61": 12, "sm_75": 12}
    assert stream.read_in_all <= passes * len(content)


def patched(content, offset, layout, value):
    return content[:offset] + struct.pack(layout, value) + content[offset + struct.calcsize(layout) :]


GOOD = fatbin("sm_61 sm_75")


@both_readers
@pytest.mark.parametrize(
    ("section", "message"),
    [
        (patched(GOOD, 8, "<Q", 2**63), "runs past the end of its section"),
        (patched(GOOD, 4, "<H", 2), "unknown version 2"),
        (patched(GOOD, 6, "<H", 0), "no valid header"),
        (patched(GOOD, 20, "<I", 0), "impossible size"),
        (patched(GOOD, 24, "<Q", 2**40), "impossible size"),
        (patched(GOOD, 44, "<I", 2**31), "impossible architecture"),
        (GOOD + b"junk" * 8, "no valid header"),
        (bytes(256), "only zeros"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_names_the_damage(read, section, message):
    with pytest.raises(Corrupt, match=message):
        read(elf({".nv_fatbin": section}))


@both_readers
def test_a_library_without_its_section_table_is_not_said_to_lack_gpu_code(read):
    with pytest.raises(Corrupt, match="no section table"):
        read(patched(library("sm_61"), 40, "<Q", 0))


@both_readers
def test_the_device_linkers_blank_stub_is_listed_but_not_judged(read):
    real = fatbin("sm_80 compute_80")
    blank, small = (fatbin("sm_75", payload=b"\x7fELF.symtab\0" + name) for name in (b"", b".text.k"))
    stubbed, partial = (read(elf({".nv_fatbin": first + real})) for first in (blank, small))
    assert stubbed.count(ptx=False) == {"sm_75": 1, "sm_80": 1}
    assert [stubbed.runs(Capability(*cc)) for cc in ((7, 5), (8, 0), (9, 0))] == ["no", "native", "jit"]
    assert partial.runs(Capability(9, 0)) == "partly"
    assert GpuCode.from_json(stubbed.to_json()) == stubbed


def test_endless_headers_are_refused():
    with pytest.raises(Corrupt, match="limit of 250,000 fatbin headers"):
        from_disk(elf({".nv_fatbin": fatbin("") * 250_001}))


@pytest.mark.parametrize(
    "content", [b"INPUT(libx.so.1)\n", b"libx.so.1", b"\xcf\xfa\xed\xfe" + bytes(28), library()]
)
def test_what_stands_in_for_a_library_has_no_gpu_code(content):
    assert not from_disk(content)
