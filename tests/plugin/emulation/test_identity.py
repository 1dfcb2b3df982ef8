"""What a process under a profile is told, by each way of asking."""

import shutil
from pathlib import Path

import pytest

from pytest_gpumatrix import _emulation
from tests.support.binaries import fatbin


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ("maxwell", [5, 2, 0, 49152, 98304, 132]),
        ("T4", [7, 5, 1, 65536, 65536, 40]),
        ("RTX 3090+no-prefetch", [8, 6, 0, 101376, 102400, 82]),
        ("RTX 5090", [12, 0, 1, 101376, 102400, 132]),
        ("no-prefetch", [9, 0, 0, 232448, 233472, 132]),
        (None, [9, 0, 1, 232448, 233472, 132]),
    ],
)
def test_every_route_to_the_driver_gives_the_same_card(under, library, profile, expected):
    code = f"""
        numbers, from_table = (75, 76, 89, 97, 81, 16), entry_point("cuDeviceGetAttribute")
        linked = CDLL({library("libtorch_cuda.so")!r})
        answer = [*map(attribute, numbers)], [*map(linked.attribute, numbers)]
        answer += ([get(from_table, number, 0) for number in numbers],)
    """
    assert under(profile, code).answer == (expected, expected, expected)


def test_nvidias_libraries_see_the_real_chip(under, library):
    code = f"answer = [*map(CDLL({library('libcublas.so.13')!r}).attribute, (75, 76, 97))]"
    assert under("P40", code).answer == [9, 0, 232448]


@pytest.mark.parametrize(
    ("profile", "name", "offered", "nvml"),
    [
        ("RTX 3060", b"NVIDIA GeForce RTX 3060", 12017, (b"NVIDIA GeForce RTX 3060", 8, 6, 12288)),
        ("T4", b"Tesla T4", 15022, (b"Tesla T4", 7, 5, 15360)),
        ("turing", b"NVIDIA H100 80GB HBM3", 81079, (b"H", 7, 5, 81920)),
    ],
)
def test_only_a_cards_profile_has_its_name_and_memory(under, library, profile, name, offered, nvml):
    code = f"""
        nvml, text = CDLL({library("libnvidia-ml.so.1")!r}), ctypes.create_string_buffer(96)
        major, minor, memory = c_int(), c_int(), (c_size_t * 3)()
        call("cuDeviceGetName", text, 96, 0)
        answer = [text.value, get("cuDeviceTotalMem_v2", 0) >> 20]
        call(nvml.nvmlDeviceGetName, 0, text, 96)
        call(nvml.nvmlDeviceGetCudaComputeCapability, 0, byref(major), byref(minor))
        call(nvml.nvmlDeviceGetMemoryInfo, 0, memory)
        answer.append((text.value, major.value, minor.value, memory[0] >> 20))
    """
    assert under(profile, code).answer == [name, offered, nvml]


@pytest.mark.parametrize(("profile", "majors"), [("turing", (9, 7)), ("ada", (8, 8))])
def test_only_torchs_choice_of_an_old_attention_kernel_sees_the_real_chip(under, library, profile, majors):
    code = f"""
        torch = CDLL({library("libtorch_cuda.so")!r})
        answer = torch._ZN2at6native28_efficient_attention_forwardEv(), torch.other_operator()
    """
    assert under(profile, code).answer == majors


@pytest.mark.parametrize(("images", "major"), [("sm_75 sm_90", 9), ("compute_75 sm_90", 7)])
def test_only_a_substituted_bitsandbytes_chooses_its_4_bit_kernel_by_the_real_chip(
    under, library, images, major
):
    code = f"""
        bnb = CDLL({library("libbitsandbytes_cuda130.so", fatbin(images))!r})
        answer = bnb._Z13get_gpu_propsv(), bnb.other_question()
    """
    assert under("T4", code).answer == (major, 7)


def test_a_child_with_a_clean_environment_stays_under_the_profile(under):
    code = """
        import subprocess
        child = "import ctypes as c; d = c.CDLL('libcuda.so.1'); d.cuInit(0); d.cuLaunchKernel(None);"
        child += "v = c.c_int(); d.cuDeviceGetAttribute(c.byref(v), 75, 0);"
        child += "import os; print(v.value, 'TRITON_CACHE_DIR' in os.environ)"
        clean = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "FAKE_DRIVER_GPUS")}
        command = [sys.executable, "-S", "-c", child]
        through_env = ["env", "-i", *map("=".join, clean.items())]
        answer = {
            subprocess.check_output(command, env=clean),
            subprocess.check_output(command, env=clean, close_fds=False),
            subprocess.check_output(command, env={**clean, "LD_PRELOAD": os.environ["LD_PRELOAD"]}),
            subprocess.check_output([*through_env, *command]),
        }
    """
    answer, seen = under("pascal", code)
    assert (answer, seen.launches) == ({b"6 True\n"}, 4)


@pytest.mark.parametrize(
    "start",
    [
        "os.system(script)",
        "libc.pclose(c_size_t(libc.popen(script, b'r')))",
        "in_fork(lambda: libc.execl(b'/bin/sh', b'sh', b'-c', script, None))",
        "in_fork(lambda: libc.execlp(b'sh', b'sh', b'-c', script, None))",
        "in_fork(lambda: libc.execle(b'/bin/sh', b'sh', b'-c', script, None, byref(c_size_t())))",
        "in_fork(lambda: os.execve(os.open('/bin/sh', os.O_RDONLY), ['sh', '-c', script], {}))",
    ],
)
def test_every_way_to_start_a_child_restores_the_library_and_the_guard(under, start):
    code = f"""
        libc = CDLL(None)
        libc.popen.restype = c_size_t
        def in_fork(execute): return os.waitpid(os.fork() or os._exit(execute()), 0)[1]
        script = b"grep -q 'libgpumatrix-' /proc/$$/maps && test $GPUMATRIX_NO_MANAGED_MEMORY = 1 && exit 7"
        del os.environ["LD_PRELOAD"]
        os.environ["GPUMATRIX_NO_MANAGED_MEMORY"] = "0"
        answer = os.waitstatus_to_exitcode({start})
    """
    assert under("pascal", code, GPUMATRIX_NO_MANAGED_MEMORY="1").answer == 7


def test_other_libraries_still_find_their_own_symbols_and_neighbours(under, library):
    path = Path(library("libuser.so"))
    shutil.copy(path, path.with_name("neighbour.so"))
    code = f"""
        user = CDLL({str(path)!r})
        answer = user.finds_itself(), *map(user.opens_its_neighbour, (0, os.RTLD_DEEPBIND))
    """
    assert under("pascal", code).answer == (1, 1, 1)


@pytest.mark.parametrize(("profile", "major", "rebound"), [("pascal", 6, ("libdeep.so",)), (None, 9, ())])
def test_a_library_that_binds_deeply_stays_under_the_profile(under, library, profile, major, rebound):
    answer, seen = under(profile, f"answer = CDLL({library('libdeep.so')!r}, os.RTLD_DEEPBIND).attribute(75)")
    assert (answer, seen.rebound) == (major, rebound)


def test_a_cache_with_a_space_in_its_path(under, monkeypatch, tmp_path):
    built = _emulation.building.built_library()
    (tmp_path / "my cache").symlink_to(built.parents[1])
    monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path / "my cache"))
    code = """
        child = "env -i sh -c 'grep -q libgpumatrix- /proc/$$/maps'"
        answer = attribute(75), os.system(child)
    """
    assert under("pascal", code).answer == (6, 0)
