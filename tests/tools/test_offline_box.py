import base64
import csv
import hashlib
import io
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from gpumatrix._base.config.reader import load_config
from pytest_gpumatrix._emulation import parse_profile
from tools.offline_box import bnb, cuda12, jobs, llama, llama_build
from tools.offline_box.box import Box
from tools.offline_box.wheels import wheel_bytes

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the box runs Linux")


def test_a_rewritten_wheel_lists_exactly_its_files():
    files = {
        "a/b,c.py": b"x = 1\n",
        "a/_vendor/v-1.dist-info/RECORD": b"v",
        "a-1.dist-info/RECORD": b"gone.so,,",
    }
    with zipfile.ZipFile(io.BytesIO(wheel_bytes(files))) as wheel:
        rows = list(csv.reader(wheel.read("a-1.dist-info/RECORD").decode().splitlines()))
        assert [row[0] for row in rows] == wheel.namelist() == list(files)
    digest = base64.urlsafe_b64encode(hashlib.sha256(b"x = 1\n").digest()).decode().rstrip("=")
    assert rows[0] == ["a/b,c.py", f"sha256={digest}", "6"]


@pytest.mark.parametrize(
    ("version", "kept"),
    [
        ("0.51.0", {"cpu": "cpu", "cuda126": "cuda126", "cuda130": "cuda130"}),
        ("0.42.0", {"cpu": "cpu", "cuda130": "cuda121", "cuda130_nocublaslt": "cuda121_nocublaslt"}),
        ("0.39.0", {"cpu": "cpu", "cuda129": "cuda121", "cuda129_nocublaslt": "cuda121_nocublaslt"}),
    ],
)
def test_bitsandbytes_keeps_the_libraries_that_it_will_look_for(version, kept):
    def named(builds):
        return {f"bitsandbytes/libbitsandbytes_{name}.so": build.encode() for name, build in builds.items()}

    builds = ("cpu", "xpu", "cuda118", "cuda121", "cuda121_nocublaslt", "cuda126", "cuda130")
    trimmed = bnb.trim({**named({b: b for b in builds}), "tests/test_a.py": b""}, version)
    assert bool(trimmed.pop("bitsandbytes/triton/triton_utils.py", None)) == (version in bnb.OLD)
    assert trimmed == named(kept)


def test_the_built_wheel_keeps_one_copy_of_each_library():
    kept = ["llama_cpp/llama.py", "llama_cpp/lib/libllama.so", "llama_cpp/lib/libggml-cuda.so.0"]
    spare = ["lib/libllama.so", "llama_cpp/lib/libggml-cuda.so", "llama_cpp/lib/libggml-cuda.so.0.25.3"]
    assert list(llama.trim_wheel(dict.fromkeys(kept + spare, b""))) == kept


def test_old_stacks_run_int8_checks_only_below_7_5():
    old = [job for job in jobs.JOBS if any(version in job.stack for version in bnb.OLD)]
    assert [job for job in old if not job.simulated] == jobs.select(["old"])
    for job in old:
        assert job.profile in ("P40", "M40") or job.pytest_args == ("-k", "test_paged_")


def test_a_step_is_a_whole_part_of_a_name():
    assert [job.name for job in jobs.select(["old/bnb-0.42.0"])] == [
        f"old/bnb-0.42.0/{profile}" for profile in ("P40", "M40", "no-prefetch")
    ]
    with pytest.raises(ValueError, match="no step is called 'nat'"):
        jobs.select(["nat"])


def test_each_job_has_a_stack_that_says_what_was_changed(tmp_path):
    box = Box(tmp_path, 10)
    box.unpack(tmp_path)
    (tmp_path / bnb.FIXED_FOLDER).mkdir()
    (tmp_path / bnb.FIXED_FOLDER / "pyproject.toml").touch()
    stacks = load_config(tmp_path / "gpumatrix.toml").stacks
    assert {stack.name for stack in stacks} == {job.stack for job in jobs.JOBS}
    assert all(stack.inherit and "Offline box" in stack.note for stack in stacks)


def test_the_wheel_comes_back_from_its_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(llama_build, "PART_SIZE", 1000)
    (tmp_path / "llama").mkdir()
    (tmp_path / llama.WHEEL).write_bytes(content := os.urandom(2500))
    llama_build.write_parts(tmp_path / llama.WHEEL, tmp_path / "llama")
    box = Box(tmp_path / "work", 0)
    box.unpack(tmp_path)
    assert llama_build.provide(box, tmp_path, tmp_path)
    assert (box.wheels / llama.WHEEL).read_bytes() == content


@on_linux
def test_commands_forbid_managed_memory_and_end_at_the_deadline(tmp_path, monkeypatch):
    monkeypatch.setenv("GGML_CUDA_ENABLE_UNIFIED_MEMORY", "1")
    box = Box(tmp_path, 1)
    box.unpack(tmp_path)
    script = 'echo "$GPUMATRIX_NO_MANAGED_MEMORY:$GGML_CUDA_ENABLE_UNIFIED_MEMORY"; exec sleep 600'
    assert not box.run("slow", ["sh", "-c", script])
    assert box.log("slow").read_text(encoding="utf-8") == "1:\n"
    assert not box.run("late", ["true"])


@on_linux
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_relinked_library_calls_the_same_functions_of_cuda_13(tmp_path):
    def build(name, source, *options):
        command = ["cc", "-shared", "-fPIC", "-o", name, "-x", "c", "-", "-x", "none", *options]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)

    for major in (12, 13):
        name = f"libcublas.so.{major}"
        build(name, f"int version(void) {{ return {major}; }}", f"-Wl,-soname,{name},--default-symver")
    user = tmp_path / "user.so"
    build(user, "int version(void); int ask(void) { return version(); }", "libcublas.so.12", "-Wl,-R,$ORIGIN")

    user.write_bytes(cuda12.relinked_to_13(user.read_bytes()))

    ask = f"import ctypes; print(ctypes.CDLL({str(user)!r}).ask())"
    assert subprocess.check_output([sys.executable, "-c", ask], text=True) == "13\n"


def test_every_profile_is_one_that_gpumatrix_takes_and_only_old_cards_get_cuda_12():
    for job in jobs.JOBS:
        if job.profile and (cc := parse_profile(job.profile).cc):
            assert job.needs_cuda_12 == (job.stack in (jobs.NEWEST, jobs.MAXWELL) and cc < (7, 5))


def test_no_other_runtime_stays_on_the_library_path(tmp_path, monkeypatch):
    (tmp_path / "libcudart.so").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", os.pathsep.join([str(tmp_path), "driver"]))
    first, *_, last = path = cuda12.library_path(tmp_path / "ours").split(os.pathsep)
    assert (first, last, str(tmp_path) in path) == (str(tmp_path / "ours"), "driver", False)
