import json
import platform
import sys

import pytest

from gpumatrix._cli.commands import main
from pytest_gpumatrix._core.capability import CAPABILITIES
from pytest_gpumatrix._core.records.reader import read_record
from tests.support import index_server
from tests.support.binaries import wheel

index, serve_index = index_server.index, index_server.serve_index
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fake compilers are shell scripts")


def compiler(version, action=r"printf '\177ELF' > kernel.cubin"):
    """Refuses sm_90 in nvcc's words, and does `action` for any other target."""
    return f"""#!/bin/sh
case "$*" in
  --version) echo "Cuda compilation tools, release {version}, V{version}.1" ;;
  *sm_90*) echo "nvcc fatal   : Unsupported gpu architecture 'compute_90'" >&2; exit 1 ;;
  *) {action} ;;
esac
""".encode()


@pytest.fixture
def install_nvcc(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "nvcc").write_bytes(script)
        (tmp_path / "bin" / "nvcc").chmod(0o755)
        monkeypatch.setenv("CUDA_HOME", str(tmp_path))

    return install


@pytest.fixture
def wheels(index, tmp_path, monkeypatch):
    monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path / "cache"))
    for version in ("11.7.99", "11.8.89"):
        files = {"nvidia/cuda_nvcc/bin/ptxas": compiler(version[:4])}
        wheel(
            index.folder, "nvidia-cuda-nvcc-cu11", version, files, f"py3-none-manylinux1_{platform.machine()}"
        )
    return index


def recorded(folder):
    (path,) = folder.iterdir()
    return read_record(path)


def test_prints_a_table_and_writes_a_record(install_nvcc, tmp_path, capsys):
    install_nvcc(compiler("11.7"))
    assert main(["toolkits", "--records", str(tmp_path / "runs")]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows[:2] == [["CUDA", "11.7"], ["nvcc"]]
    assert ["pascal", "sm_61", "yes"] in rows
    assert ["hopper", "sm_90", "no"] in rows
    record = recorded(tmp_path / "runs")
    assert len(record.compiles) == len(CAPABILITIES)
    assert [(c.toolkit, c.cc) for c in record.compiles if not c.accepted] == [("11.7", "9.0")]
    assert (record.results, record.end.exit_status) == ([], 0)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("echo 'gcc: No such file or directory' >&2; exit 1", "gcc: No such file"),
        ("true", "ended with status 0 and no cubin"),
        ("echo \"Unsupported gpu architecture 'compute_20'\"; exit 1", "compute_20"),
    ],
)
def test_a_failure_for_another_reason_is_no_refusal(install_nvcc, tmp_path, capsys, action, message):
    install_nvcc(compiler("12.4", action))
    assert main(["toolkits", "--json", "--records", str(tmp_path / "runs")]) == 1
    out, err = capsys.readouterr()
    assert json.loads(out)["toolkits"][0]["targets"]["sm_61"]["builds"] is None
    assert message in err
    assert [attempt.cc for attempt in recorded(tmp_path / "runs").compiles] == ["9.0"]


def test_a_wheel_is_fetched_once(wheels, capsys):
    assert main(["toolkits", "--cuda", "11", "--cuda", "cu117", "--json"]) == 0
    toolkits = json.loads(capsys.readouterr().out)["toolkits"]
    assert [(each["cuda"], each["compiler"]) for each in toolkits] == [("11.7", "ptxas"), ("11.8", "ptxas")]
    wheels.login = "somebody:else"
    assert main(["toolkits", "--cuda", "11.7", "--cuda", "11.8"]) == 0


def test_a_wheel_with_another_hash_is_not_run(wheels, tmp_path, capsys):
    wheels.listed_hash = "0" * 64
    assert main(["toolkits", "--cuda", "11.7"]) == 1
    assert "its hash is not the one" in capsys.readouterr().err
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("version", "message"),
    [
        ("11.6", "the index has 11.7, 11.8"),
        ("10.2", "begin with CUDA 11.7"),
        ("../x", "neither a CUDA version"),
    ],
)
def test_a_version_that_does_not_exist(wheels, capsys, version, message):
    assert main(["toolkits", "--cuda", version]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="CUDA 11.7 has no wheel for Arm")
def test_nvidias_own_compilers(capsys):
    assert main(["toolkits", "--cuda", "11.7", "--cuda", "11.8", "--cuda", "13.0", "--json"]) == 0
    toolkits = json.loads(capsys.readouterr().out)["toolkits"]
    builds = {t["cuda"]: [t["targets"][sm]["builds"] for sm in ("sm_61", "sm_90")] for t in toolkits}
    assert builds == {"11.7": [True, False], "11.8": [True, True], "13.0": [False, True]}
