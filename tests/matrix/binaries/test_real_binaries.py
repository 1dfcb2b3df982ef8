"""The parser against NVIDIA's own tools."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.version import Version

from gpumatrix._compat.catalogue.lookup import builds
from pytest_gpumatrix._core.hardware.probing import find_nvcc, nvcc_version

TRUTH = json.loads((Path(__file__).parent / "data" / "cuobjdump.json").read_text(encoding="utf-8"))["wheels"]


@pytest.mark.parametrize("wheel", TRUTH)
def test_the_catalogue_agrees_with_cuobjdump(wheel):
    (build,) = (build for build in builds(wheel.split("-")[0]) if build.wheel == wheel)
    counts = {n: {"cubin": c.count(ptx=False), "ptx": c.count(ptx=True)} for n, c in build.libraries.items()}
    assert counts == {Path(path).name: listed for path, listed in TRUTH[wheel]["libraries"].items()}
    assert build.sha256 == TRUTH[wheel]["sha256"]


@pytest.mark.slow
@pytest.mark.parametrize("system", ["linux", "windows"])
def test_a_released_wheel_agrees_with_cuobjdump(scan, system):
    target = scan("bitsandbytes==0.50.2", "--os", system, "--json").target
    assert target["libraries"] == TRUTH[target["wheel"]]["libraries"]


@pytest.mark.slow
@pytest.mark.parametrize("separately", ["false", "true"])
def test_reads_what_nvcc_builds(scan, tmp_path, separately):
    nvcc = find_nvcc()
    if sys.platform != "linux" or not nvcc or Version(nvcc_version(nvcc)) < Version("12.9"):
        pytest.skip("needs nvcc 12.9 or newer on Linux")
    (tmp_path / "k.cu").write_text("__global__ void k(int *out) { *out = 1; }\n", encoding="utf-8")
    codes = ["compute_90a,code=sm_90a", "compute_100f,code=sm_100f", "compute_80,code=compute_80"]
    options = [
        "-shared",
        "-Xcompiler=-fPIC",
        f"-rdc={separately}",
        *(f"-gencode=arch={code}" for code in codes),
    ]
    subprocess.run([nvcc, *options, "k.cu", "-o", "k.so"], cwd=tmp_path, check=True)
    counts = scan(tmp_path, "--json").target["libraries"]["k.so"]
    assert (set(counts["cubin"]), set(counts["ptx"])) == ({"sm_90a", "sm_100f"}, {"sm_80"})
    verdicts = [scan(tmp_path, "--gpu", cc, "--json").target["runs"] for cc in ("7.5", "9.0", "10.3", "12.0")]
    assert verdicts == ["no", "native", "native", "jit"]
