import os
import struct
import sys
import venv
import zipfile

import pytest

from tests.support.binaries import bitsandbytes_files, install, library, pe, torch_files, wheel, zipped

BITSANDBYTES = bitsandbytes_files(cuda126="sm_60 sm_70", cuda128="sm_70")


def verdicts(target):
    return {package["name"]: package["runs"] for package in target["packages"]}


@pytest.mark.parametrize("name", ["a.so", "a.so.12.1", "A.DLL", "a.cp311-win_amd64.pyd"])
def test_lists_a_library_alone_in_a_folder_and_in_a_wheel(scan, tmp_path, name):
    options = {} if ".so" in name else {"container": pe}
    content = library("sm_61 sm_90a compute_90", "sm_61", **options)
    (tmp_path / name).write_bytes(content)
    packed = wheel(tmp_path / "wheels", "x", "1", {f"x/{name}": content, "x/cpu.so": library()})
    counts = {"cubin": {"sm_61": 2, "sm_90a": 1}, "ptx": {"sm_90": 1}}
    assert scan(tmp_path / name, "--json").target["libraries"] == {str(tmp_path / name): counts}
    assert scan(tmp_path, "--json").targets == [
        {"name": str(tmp_path), "libraries": {name: counts}},
        {"name": str(packed), "libraries": {f"x/{name}": counts}},
    ]


@pytest.mark.parametrize(
    ("card", "verdict", "status", "reason"),
    [
        ("sm_75", "native", 0, "holds cubins for it"),
        ("H100", "jit", 0, "needs driver 570 or newer"),
        ("GTX 1070", "partly", 0, "1 of the 2 fatbins"),
        ("maxwell", "no", 1, "holds no cubin or PTX"),
    ],
)
def test_only_no_fails_the_gate(scan, tmp_path, card, verdict, status, reason):
    path = wheel(
        tmp_path, "x", "1", {"x/_C.so": library("sm_75 compute_75@8.7", "sm_60 sm_70 compute_70@8.0")}
    )
    result = scan(path, "--gpu", card, "--json")
    assert (result.status, result.target["runs"]) == (status, verdict)
    assert result.target["libraries"]["x/_C.so"]["runs"] == verdict
    text = scan(path, "--gpu", card).out
    assert f"x 1: {verdict} - " in text
    assert reason in text


def test_an_old_driver_is_named(scan, tmp_path):
    path = wheel(tmp_path, "torch", "2.9.0", torch_files("13.0", "compute_75@9.0"))
    result = scan(path, "--gpu", "8.6", "--driver", "535.104.05")
    assert result.status == 1
    assert "the PTX in libtorch_cuda.so needs driver 580 or newer" in result.out
    assert "CUDA 13.0 needs driver 580" in result.out


def test_another_library_does_not_rescue_torch(scan, tmp_path):
    files = {**torch_files("12.8", "sm_70"), "torch/lib/libtorch_cuda_linalg.so": library(*["sm_60"] * 9)}
    result = scan(wheel(tmp_path, "torch", "2.8.0", files), "--gpu", "pascal", "--json")
    assert (result.status, result.target["packages"][0]["library"]) == (1, "torch/lib/libtorch_cuda.so")


def test_no_gpu_code_is_an_answer(scan, tmp_path):
    pure = wheel(tmp_path, "pure", "1", {"pure.py": b""}, "py3-none-any")
    assert scan(pure, "--gpu", "6.1") == (0, f"{pure}\n  no GPU code\n", "")
    cpu_torch = wheel(tmp_path, "torch", "2.8.0", torch_files(None))
    assert (scan(cpu_torch).status, scan(cpu_torch, "--gpu", "6.1").status) == (0, 1)


def test_a_gate_fails_where_an_unnamed_cuda_version_may_lack_the_card(scan, tmp_path):
    path = wheel(tmp_path, "bitsandbytes", "0.48.2", BITSANDBYTES)

    in_doubt = scan(path, "--gpu", "6.1", "--json")

    assert (in_doubt.status, in_doubt.target["runs"]) == (1, None)
    assert "choose one with --cuda" in in_doubt.err
    assert scan(path, "--gpu", "7.0").status == 0


def test_bitsandbytes_needs_a_cuda_version(scan, tmp_path):
    path = wheel(tmp_path, "bitsandbytes", "0.48.2", BITSANDBYTES)
    assert "it depends - native with CUDA 12.6; no with CUDA 12.8" in scan(path, "--gpu", "6.1").out
    assert [scan(path, "--gpu", "6.1", "--cuda", cuda).status for cuda in ("12.6", "cu128", "13.0")] == [
        0,
        1,
        1,
    ]
    torch = wheel(tmp_path, "torch", "2.8.0", torch_files("12.8", "sm_60"))
    assert [target["runs"] for target in scan(path, torch, "--gpu", "6.1", "--json").targets] == [
        "no",
        "native",
    ]


@pytest.mark.parametrize(("cuda", "verdict", "status"), [("12.6", "native", 0), ("12.8", "no", 1)])
def test_an_environment_is_judged_package_by_package(scan, tmp_path, cuda, verdict, status):
    site = tmp_path / "lib" / "site-packages"
    install(site, "torch", "2.7.1", torch_files(cuda, "sm_60"))
    install(site, "bitsandbytes", "0.48.2", BITSANDBYTES)
    install(site, "nvidia-cusparselt-cu12", "0.6", {"cusparselt/lib/libcusparseLt.so.0": library("sm_80")})
    result = scan(tmp_path, "--gpu", "6.1", "--json")
    assert verdicts(result.target) == {
        "torch": "native",
        "bitsandbytes": verdict,
        "nvidia-cusparselt-cu12": "no",
    }
    assert result.status == status


def test_an_environment_in_a_project_does_not_hide_its_wheels(scan, tmp_path):
    site = tmp_path / ".venv" / "site-packages"
    install(site, "virtualenv", "20", {})
    wheel(site / "virtualenv", "pip", "24", {})
    built = wheel(tmp_path / "dist", "x", "1", {"x/_C.so": library("sm_80")})
    result = scan(tmp_path, "--gpu", "6.1", "--json")
    assert (result.status, result.target["name"]) == (1, str(built))


def test_a_torch_that_links_to_cuda_code_elsewhere_is_not_called_a_cpu_build(scan, tmp_path):
    install(tmp_path, "torch", "2.8.0", {**torch_files("12.8"), "torch/_C.so": library()})
    assert scan(tmp_path, "--gpu", "6.1", "--json").target["runs"] is None


def test_an_interpreter_stands_for_its_environment(scan, tmp_path):
    venv.create(tmp_path, symlinks=os.name != "nt")
    install(next(tmp_path.rglob("site-packages")), "torch", "2.8.0", torch_files(None))
    python = tmp_path / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    assert verdicts(scan(python, "--gpu", "6.1", "--json").target) == {"torch": "no"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")
def test_links_and_pipes(scan, tmp_path):
    (tmp_path / "liba.so.1").write_bytes(library("sm_61"))
    (tmp_path / "liba.so").symlink_to("liba.so.1")
    (tmp_path / "gone.so").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(".")
    assert list(scan(tmp_path, "--json").target["libraries"]) == ["liba.so.1"]
    os.mkfifo(tmp_path / "pipe.so")
    assert "pipe.so: is not a regular file" in scan(tmp_path).err


def test_patterns_are_expanded_for_shells_that_do_not(scan, tmp_path):
    paths = [wheel(tmp_path, name, "1", {}) for name in "ab"]
    assert [target["name"] for target in scan(tmp_path / "*.whl", "--json").targets] == list(map(str, paths))


def test_a_name_cannot_steer_the_terminal(scan, tmp_path):
    result = scan(wheel(tmp_path, "x", "1", {"x/\x1b[2J\n  forged.so": library("sm_61")}))
    assert "  x/\\x1b[2J\\n  forged.so\n" in result.out


def claiming(size):
    content = zipped({"x/a.so": library("sm_61")})
    place = content.rindex(b"PK\1\2") + 24
    return content[:place] + struct.pack("<I", size) + content[place + 4 :]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.so", b"", "is empty"),
        ("a.so", b"hello\n", "is not an ELF or PE library"),
        ("a.so", library("sm_61")[:-9], "is cut off"),
        ("a.whl", zipped({"x/a.so": library("sm_61")})[:-30], "is cut off, corrupt or no zip archive"),
        ("a.whl", zipped({"x/a.so": library("sm_61")[:-9]}), "x/a.so: is cut off"),
        ("a.whl", claiming(2**31), "expands to 2.0 GiB, past the limit of 100 times its own size"),
        ("a.whl", claiming(9000), "x/a.so: is cut off or corrupt"),
        ("a.whl", zipped({"x/a.so": library()}, zipfile.ZIP_BZIP2), "x/a.so: is packed with another method"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named(scan, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    result = scan(tmp_path / name, "--json")
    assert (result.status, result.out) == (2, "")
    assert f"{name}: {message}" in result.err


def test_a_bad_target_does_not_hide_the_others(scan, tmp_path):
    good = wheel(tmp_path, "x", "1", {"x/a.so": library("sm_80")})
    result = scan(tmp_path / "missing.whl", good, "--gpu", "6.1", "--json")
    assert (result.status, result.target["name"]) == (2, str(good))
    assert "missing.whl: no such file" in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gpu", "RTX 6000"], "ambiguous"),
        (["--gpu", "6.1", "--driver", "12.4"], "not a driver version"),
        (["--gpu", "6.1", "--cuda", "new"], "not a CUDA version"),
        (["--cuda", "12.6"], "name one with --gpu"),
    ],
)
def test_bad_options(scan, tmp_path, options, message):
    result = scan(tmp_path, *options)
    assert result.status == 2
    assert message in result.err
