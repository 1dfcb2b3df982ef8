"""A damaged image is for the driver to refuse. The library must not crash on it."""

import struct

import pytest

from tests.plugin.emulation.images import cubin, fatbin_of

#: Each image lies just before a page that cannot be read. Every field in turn gets values that are far off.
LOADS_EACH_DAMAGE = """
    import mmap
    room = mmap.mmap(-1, 2**20)
    start = ctypes.addressof(ctypes.c_char.from_buffer(room))
    assert call(CDLL(None).mprotect, start + 8192, 2**20 - 8192, 0) == 0
    image, answer = {image!r}, 0
    place = (8192 - len(image) - 8) // 8 * 8
    for at in range(4, len(image) - 4, 2):
        for value in (0, 1, 5000, 2**16 - 1, 2**31, 2**32 - 1, 2**64 - 16):
            field = value.to_bytes(8, "little").rstrip(bytes(1)) or bytes(2)
            room[place : place + len(image) + 8] = image + bytes(8)
            room[place + at : place + at + len(field)] = field
            launch(get("cuModuleLoadData", start + place))
            answer += 1
"""


def packed(flag):
    """Its one zstd block claims 100,000 stored bytes, which a reader takes on trust if the entry does too."""
    image = bytearray(
        fatbin_of(sm_75=bytes.fromhex("28b52ffd005800350c") + bytes(15), sm_90=cubin(90, kernel=900))
    )
    struct.pack_into("<I", image, 16 + 16, 24)
    struct.pack_into("<Q8xQ", image, 16 + 40, 0x11 | flag, 200000)
    return bytes(image)


IMAGES = {
    "cubin": cubin(75, kernel=16),
    "two cubins": fatbin_of(sm_75=cubin(75, kernel=16), sm_90=cubin(90, kernel=16)),
    "ptx": fatbin_of(compute_75=b".target sm_75\n\0", sm_90=cubin(90, kernel=16)),
    "zstd": packed(0x8000),
    "lz4": packed(0x2000),
}


@pytest.mark.parametrize("kind", IMAGES)
def test_no_damage_to_a_field_crashes_the_library(under, kind):
    answer, seen = under("T4", LOADS_EACH_DAMAGE.format(image=IMAGES[kind]), GPUMATRIX_NO_MANAGED_MEMORY="1")
    assert answer > 500
    assert seen.deaths == ()
