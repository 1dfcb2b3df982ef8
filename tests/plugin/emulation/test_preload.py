"""What a process under a profile is told, by each way of asking."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_gpumatrix._emulation import parse_profile, under_profile
from tests.support.driver import H100


@pytest.fixture(scope="module")
def libraries(tmp_path_factory, stand_in_folder):
    folder, source = tmp_path_factory.mktemp("runtime"), Path(__file__).with_name("runtime.c")
    build = ["cc", "-shared", "-fPIC", source, "-o"]
    subprocess.run([*build, "libcudart.so.12", "-DRUNTIME"], cwd=folder, check=True)
    subprocess.run(
        [*build, "libuser.so", "-L.", "-l:libcudart.so.12", "-Wl,-rpath,$ORIGIN"], cwd=folder, check=True
    )
    shutil.copy(folder / "libuser.so", folder / "libtorch_cuda.so")
    return folder


@pytest.fixture
def ask(cards):
    cards(H100)

    def ask_under(profile, code, answer):
        script = f"from ctypes import *\n{code}\nprint(repr({answer}))"
        environment = under_profile(parse_profile(profile), os.environ)
        return ast.literal_eval(
            subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        )

    return ask_under


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ("pascal", [6, 1, 1, 6, 1, 1, 0, 77, 78]),
        ("maxwell", [5, 2, 0, 5, 2, 0, 101, 0, 78]),
        ("no-prefetch", [9, 0, 0, 9, 0, 0, 101, 0, 78]),
    ],
)
def test_a_library_linked_against_the_runtime(ask, libraries, profile, expected):
    answers = "[*map(l.attribute, (75, 76, 89)), *map(l.property, (360, 364, 676)), l.prefetch(), "
    answers += "l.use_managed(), l.free_other()]"
    assert ask(profile, f"l = CDLL('{libraries}/libuser.so')", answers) == expected


def test_native_torch_sees_the_real_chip_but_gets_no_managed_memory(ask, libraries):
    code = f"l = CDLL('{libraries}/libtorch_cuda.so')"
    assert ask("maxwell", code, "(l.attribute(75), l.property(360), l.use_managed())") == (9, 9, 0)


def test_the_driver_through_ctypes(ask):
    code = """
d, a, b, c, p = CDLL("libcuda.so.1"), c_int(), c_int(), c_int(), c_void_p()
d.cuInit(0); d.cuDeviceComputeCapability(byref(a), byref(b), 0); d.cuDeviceGetAttribute(byref(c), 75, 0)
"""
    answers = (
        "(a.value, b.value, c.value, d.cuMemAllocManaged(byref(p), 8, 1), d.cuMemPrefetchAsync(p, 8, 0, 0))"
    )
    assert ask("maxwell", code, answers) == (5, 2, 5, 0, 101)


def test_the_driver_through_its_table_of_entry_points(ask):
    code = """
d, f, major = CDLL("libcuda.so.1"), c_void_p(), c_int()
d.cuInit(0); d.cuGetProcAddress(b"cuDeviceGetAttribute", byref(f), 12000, 0)
CFUNCTYPE(c_int, c_void_p, c_int, c_int)(f.value)(byref(major), 75, 0)
"""
    assert ask("pascal", code, "major.value") == 6


def test_other_libraries_still_find_their_next_symbol(ask, tmp_path):
    (tmp_path / "next.c").write_text(
        '#define _GNU_SOURCE\n#include <dlfcn.h>\nint own(void) { return !!dlsym(RTLD_DEFAULT, "own"); }'
    )
    subprocess.run(["cc", "-shared", "-fPIC", "next.c", "-o", "next.so", "-ldl"], cwd=tmp_path, check=True)
    assert ask("pascal", "", f"CDLL('{tmp_path}/next.so').own()") == 1


def test_a_cache_with_a_space_in_its_path(ask, monkeypatch, tmp_path):
    monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path / "my cache"))
    assert ask("pascal", "", "hasattr(CDLL(None), 'gpumatrix_profile')") is True
