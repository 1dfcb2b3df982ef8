"""The JSON keys and CSV columns of each command, on inputs chosen to fill every list in its answer."""

import csv
import json
import os
import tempfile
from pathlib import Path
from unittest import mock

from tests.promises.asking import answer, gpumatrix, pytest_output, write
from tests.support import binaries, driver
from tests.support.environments import make_environment, site_packages

FIRST_RECORDS = Path(__file__).parents[1] / "plugin/core/records/format-1"
#: The keys of these objects are data, such as a package's name. So is any key that starts with a digit.
MAPS = {
    *("packages", "changes", "libraries", "cubin", "ptx", "targets", "kernels", "compared", "counts"),
    "features",
}

CHANGES = """
    import os, pytest
    from pytest_gpumatrix import timing
    @pytest.fixture(autouse=True)
    def on_the_card(gpu): gpu.confirm_use()
    OLD = os.path.exists("old.flag")
    def test_regression(): assert OLD
    def test_fix(): assert not OLD
    def test_lost_coverage(): OLD or pytest.skip()
    def test_new_failure(): assert OLD and pytest.skip()
    def test_new_result(): OLD and pytest.skip()
    def test_not_compared(): assert not OLD and pytest.skip()
    def test_other_change():
        from pytest_gpumatrix import unsupported
        assert not OLD and unsupported("no")
    def test_slowdown(): timing("step", [1 if OLD else 9] * 3)
"""


def keys(value, path=""):
    if isinstance(value, list):
        for entry in value:
            yield from keys(entry, f"{path}[]")
    elif isinstance(value, dict):
        is_map = path.rpartition(".")[2] in MAPS
        for key, entry in value.items():
            inner = f"{path}.{'*' if is_map or key[0].isdigit() else key}"
            yield inner
            yield from keys(entry, inner)


def with_a_p40():
    library = Path("driver").absolute()
    if not library.exists():
        library.mkdir()
        driver.build_fake_driver(library)
    settings = {"LD_LIBRARY_PATH": str(library), "FAKE_DRIVER_GPUS": driver.P40, "CUDA_VISIBLE_DEVICES": "0"}
    return mock.patch.dict(os.environ, settings)


def application():
    """Its torch has dropped the P40."""
    folder = make_environment(Path(tempfile.mkdtemp(dir=".")))
    binaries.install(site_packages(folder), "torch", "2.8.0", binaries.torch_files("12.8", "sm_80"))
    return folder


def advise_json():
    yield from keys(answer("advise", "--gpu", "P40", "--os", "linux"))
    yield from keys(answer("advise", "--gpu", "GTX 980", "--gpu", "RTX 5090", "--os", "windows"))


def explain_json():
    write("error.log", "RuntimeError: CUDA error: no kernel image is available for execution on the device")
    yield from keys(answer("explain", "error.log", "--gpu", "P40", "--package", "torch==2.8.0"))


def scan_json():
    wheel = binaries.wheel(Path("wheels"), "x", "1.0", {"x/_C.so": binaries.library("sm_60 compute_90")})
    with mock.patch.dict(os.environ, PIP_NO_INDEX="1", PIP_FIND_LINKS=str(wheel.parent.absolute())):
        yield from keys(answer("scan", wheel, "x==1.0", "--os", "linux", "--gpu", "P40"))


def doctor_json():
    with with_a_p40():
        yield from keys(answer("doctor", "--python", application()))


def toolkits_json():
    write("cuda/bin/nvcc", "#!/bin/sh\necho 'release 12.6, V12.6.1'\nprintf '\\177ELF' > kernel.cubin")
    Path("cuda/bin/nvcc").chmod(0o755)
    with mock.patch.dict(os.environ, CUDA_HOME=os.path.abspath("cuda")):
        yield from keys(answer("toolkits"))


def diff_json():
    write("test_changes.py", CHANGES)
    with with_a_p40():
        pytest_output("test_changes.py", "--gpumatrix-record=new")
        write("old.flag", "")
        pytest_output("test_changes.py", "--gpumatrix-record=old")
    yield from keys(answer("diff", "old", "new"))


def report_files():
    gpumatrix("report", FIRST_RECORDS, "--out", "site", "--stack=bnb-0.39.0", "--stack=bnb-0.50.2")
    yield from (file.name for file in Path("site").glob("*.*"))
    yield from (f"support.json {key}" for key in keys(json.loads(Path("site/support.json").read_bytes())))
    gpumatrix("report", FIRST_RECORDS, "--out", "box", "--stack=here")  # another project's, made on a box
    yield from (f"support.json {key}" for key in keys(json.loads(Path("box/support.json").read_bytes())))
    with Path("site/support.csv").open(encoding="utf-8-sig", newline="") as file:
        yield from (f"support.csv {column}" for column in next(csv.reader(file)))


def check_json():
    with with_a_p40():
        yield from keys(answer("check", "--python", make_environment(Path("empty")), "--records", "checked"))


def bisect_json():
    for version in ("1.0", "2.0"):
        files = {"lib.py": f"GOOD = {version} < 2".encode()}
        files[f"lib-{version}.dist-info/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
        binaries.wheel(Path("releases"), "lib", version, files, "py3-none-any")
    write("project/test_lib.py", "import lib\ndef test_it(): assert lib.GOOD")
    write("project/gpumatrix.toml", "tests = ['test_lib.py']\n[stacks.base]\npackages = ['lib']")
    search = ["lib", "--good=1.0", "--bad=2.0", "--check=test_it", "--config=project/gpumatrix.toml"]
    with mock.patch.dict(os.environ, PIP_NO_INDEX="1", PIP_FIND_LINKS=os.path.abspath("releases")):
        yield from keys(answer("bisect", *search))


PARTS = (
    *(advise_json, explain_json, scan_json, doctor_json, toolkits_json),
    *(diff_json, report_files, check_json, bisect_json),
)
