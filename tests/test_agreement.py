"""Every command and page gives one answer to each question. They are asked in-process, to be quick."""

import json
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.version import Version

from gpumatrix._answers.advise import Advice, recommend
from gpumatrix._answers.audit import verdicts
from gpumatrix._answers.doctor import diagnose
from gpumatrix._answers.doctor.builds import library_findings, torch_findings
from gpumatrix._answers.doctor.notice import Setup
from gpumatrix._answers.scan import Question, judge
from gpumatrix._base import Interpreter
from gpumatrix._base.resolving import Pin
from gpumatrix._binaries import GpuCode, PackageCode, Target, has_gpu_job
from gpumatrix._cli import main
from gpumatrix._compat import (
    Environment,
    Host,
    Needs,
    clashes,
    driver_of,
    entry_runs_on,
    fits,
    hardware_limits,
    runs_on,
)
from gpumatrix._compat.catalogue import builds, find_build
from gpumatrix._execution.stacks.plan import _old_glibc
from gpumatrix._execution.stacks.torch_builds import newest_that_runs, obstacle
from gpumatrix._table.kernels import kernel_verdict
from gpumatrix._table.releases import kernel_rows
from pytest_gpumatrix._core import TYPICAL, Capability
from pytest_gpumatrix._core.facts import Condition, GpuModel, Situation
from pytest_gpumatrix._core.hardware import Card, Driver, Machine
from pytest_gpumatrix._core.records import Package, Stack
from tests.support.binaries import install, torch_files
from tests.support.records import target

CARDS = sorted({*TYPICAL.values(), *map(Capability.parse, ("3.7", "6.0", "8.6", "10.0"))})
SYSTEMS = ["linux", "windows"]
NO_KERNEL = "no kernel image is available for execution on the device"
LOGS = {
    "torch": f"RuntimeError: CUDA error: {NO_KERNEL}\n",
    "bitsandbytes": f"Error {NO_KERNEL} at line 167 in file /src/bitsandbytes/csrc/ops.cu\n",
}
RTX_3090, RTX_5090 = Capability(8, 6), Capability(12, 0)
ANY_DRIVER = Driver("ok")


class SetupWithoutAdvice(Setup):
    """The fix is the slow part of a finding."""

    @cached_property
    def advice(self):
        return Advice(self.needs)


def machine(cc, os, driver=ANY_DRIVER):
    return Machine(os, "x86_64", driver, (Card("card", cc, 2**34, True),))


def environment(packages, os, driver=None):
    return Environment(Interpreter(Path("python"), "3.12.0", (), Path()), packages, os, driver=driver)


def stacks(name, os):
    """Each build of the catalogue, with the torch that it is or stands beside.

    Patch releases with the very same GPU code are one case.
    """
    distinct = {
        (Version(build.version).release[:2], build.index, build.cuda, repr(build.libraries)): build
        for build in builds(name)
        if build.os == os and build.cuda != "cpu"
    }
    for build in distinct.values():
        if name == "torch":
            label = "" if build.index == "pypi" else f"+{build.index}"
            yield build, {"torch": Package(build.version + label, build.cuda)}
        for torch, cuda in (
            () if name == "torch" else (("2.6.0", "11.8"), ("2.6.0", "12.4"), ("2.9.0", "13.0"))
        ):
            packages = {"torch": Package(f"{torch}+cu{cuda.replace('.', '')}", cuda)}
            yield build, {**packages, name: Package(build.version)}


def by_table(name, packages, cc, os):
    return kernel_verdict(name, Stack("", "3.12", packages), target(str(cc), os), [])[0] or "unknown"


def by_scan(build, packages, cc):
    scanned = Target(
        "", (PackageCode(build.package, build.version, build.libraries),), packages["torch"].cuda
    )
    (judgement,) = judge(scanned, [scanned], Question(cc, None, None))
    return judgement.runs or "unknown"


def audit_refuses(build, packages, cc, os):
    torch = packages["torch"]
    contents = {"torch": verdicts.Content(Pin("torch", torch.version, "wheel"), cuda=torch.cuda)}
    pin = Pin(build.package, packages[build.package].version, "wheel")
    contents[pin.name] = verdicts.Content(pin, build, cuda=build.cuda, proof="hash")
    return verdicts.judge(contents, verdicts.Target(GpuModel("card", cc), os))[pin.name].verdict == "blocked"


def doctor_refuses(name, packages, cc, os):
    setup = SetupWithoutAdvice(machine(cc, os), environment(packages, os))
    findings = torch_findings(setup) if name == "torch" else library_findings(setup)
    return any(finding.severity == "problem" for finding in findings)


@pytest.fixture
def explain(tmp_path, capsys):
    def run(log, *words):
        (tmp_path / "log").write_text(log, encoding="utf-8")
        assert main(["explain", str(tmp_path / "log"), "--json", *map(str, words)]) == 0
        return json.loads(capsys.readouterr().out)["findings"][0]

    return run


def explain_refuses(explain, name, packages, cc, os):
    versions = [
        word for each, package in packages.items() for word in ("--package", f"{each}=={package.version}")
    ]
    finding = explain(LOGS[name], "--gpu", cc, "--os", os, "--cuda", packages["torch"].cuda, *versions)
    return any(name in line and "lacks kernels" in line for line in finding["evidence"])


@cache
def site_rows(os):
    return {row.build: row for row in kernel_rows([target(str(cc), os) for cc in CARDS])}


@pytest.mark.parametrize("os", SYSTEMS)
@pytest.mark.parametrize("name", ["torch", "bitsandbytes"])
def test_does_this_build_run_on_this_card(name, os, explain):
    explained, seen = set(), set()
    for build, packages in stacks(name, os):
        for cc in CARDS:
            case = (build.version, packages["torch"].version, str(cc))
            runs = by_table(name, packages, cc, os)
            seen.add(runs)
            assert by_scan(build, packages, cc) == runs, case
            assert doctor_refuses(name, packages, cc, os) == (runs == "no"), case
            assert runs == "partly" or audit_refuses(build, packages, cc, os) == (runs == "no"), case
            row = site_rows(os)[build]
            if name == "torch":
                assert row.runs[cc] == runs, case
                assert bool(obstacle(packages["torch"].version, machine(cc, os))) == (runs == "no"), case
            elif runs != "unknown":  # the site shows the best of its binaries
                assert row.runs[cc] != "no" or runs == "no", case
            # A whole command is slow, so it gets one case of each kind for each architecture.
            torch_runs = by_table("torch", packages, cc, os) == "native"
            if runs != "partly" and (name == "torch" or torch_runs) and (runs, cc.major) not in explained:
                explained.add((runs, cc.major))
                assert explain_refuses(explain, name, packages, cc, os) == (runs == "no"), case
    assert {"native", "no"} < seen


@pytest.mark.parametrize("os", SYSTEMS)
def test_what_is_advised_is_what_the_others_accept_and_the_runner_names(os):
    for cc in CARDS[1:]:
        advice = recommend(cc, os)
        packages = {
            name: Package(v, advice.cuda if name == "torch" else None) for name, v in advice.packages.items()
        }
        assert diagnose(Setup(machine(cc, os), environment(packages, os))).problems == [], cc
        assert {by_table(name, packages, cc, os) for name in filter(has_gpu_job, packages)} <= {
            "native",
            "jit",
        }, cc
        torch = recommend(cc, os, libraries=()).packages["torch"].partition("+")[0]
        assert newest_that_runs(machine(cc, os)) == f"torch=={torch}", cc


@pytest.mark.parametrize(
    ("feature", "name", "version"),
    [("flash-attention", "flash-attn", "2.8.3"), ("torch-compile", "triton", "3.4.0")],
)
def test_a_feature_is_ruled_out_where_its_library_cannot_run(feature, name, version):
    for cc in CARDS:
        limits = hardware_limits(Needs((GpuModel("card", cc),)))
        is_ruled_out = any(limit.rules_out and feature in limit.features for limit in limits)
        assert is_ruled_out == (entry_runs_on(name, version, Host(cc, "linux")).runs == "no"), cc


@pytest.mark.parametrize(
    ("glibc", "asked", "warned"), [("2.17", "", True), ("2.17", "==0.42.0", False), ("2.28", "", False)]
)
def test_the_runner_says_which_library_an_old_glibc_holds_back(glibc, asked, warned):
    box = replace(machine(RTX_3090, "linux"), glibc=glibc)
    resolution = SimpleNamespace(pins={"bitsandbytes": "0.42.0"})

    assert bool(_old_glibc(resolution, [f"bitsandbytes{asked}"], box)) is warned


def test_the_newest_torch_for_turing_on_windows_is_one_that_surely_exists():
    assert newest_that_runs(machine(Capability(7, 5), "windows")) == "torch==2.15.0"


def test_an_old_bitsandbytes_does_not_go_by_the_cuda_release_of_torch(explain):
    packages = {"torch": Package("2.6.0+cu124", "12.4"), "bitsandbytes": Package("0.39.0")}

    assert by_table("bitsandbytes", packages, RTX_3090, "linux") == "native"
    assert not explain_refuses(explain, "bitsandbytes", packages, RTX_3090, "linux")


@pytest.mark.parametrize(
    ("driver", "fits_cuda_12"), [("525", True), ("525.60.11", False), ("525.60.13", True), ("520", False)]
)
def test_is_this_driver_new_enough(driver, fits_cuda_12, explain):
    log = "cupy.CUDARuntimeError: CUDA driver version is insufficient for CUDA runtime version\n"
    box = machine(Capability(7, 5), "linux", Driver("ok", driver))
    torch = {"torch": Package("2.5.1+cu121", "12.1")}

    assert (explain(log, "--cuda", "12.1", "--driver", driver)["confidence"] != "certain") == fits_cuda_12
    assert recommend("T4", driver=driver).cuda.startswith("12.") == fits_cuda_12
    assert (not obstacle("2.5.1+cu121", box)) == fits_cuda_12
    assert (not diagnose(Setup(box, environment(torch, "linux"))).problems) == fits_cuda_12


def test_the_doctor_names_one_driver():
    box = machine(RTX_5090, "linux", Driver("ok", "550.54.14", "12.4"))
    torch = {"torch": Package("2.11.0+cu130", "13.0")}

    (finding,) = diagnose(Setup(box, environment(torch, "linux", driver_of(box)))).problems

    assert "needs driver 580 or newer" in finding.cause
    assert "install driver 580 or newer" in finding.remark


def test_the_cuda_version_of_a_driver_outranks_its_release():
    forward_compatible = machine(RTX_3090, "linux", Driver("ok", "535.104.05", "13.0"))

    assert obstacle("2.11.0", forward_compatible) == ""


@pytest.mark.parametrize(
    ("driver", "runs"), [(None, "jit"), ("596", "no"), ("610.10", "no"), ("615", "unknown")]
)
def test_ptx_past_the_toolkit_table_needs_a_driver_that_is_not_known(driver, runs):
    package = PackageCode("example", "1", {"a.so": GpuCode.from_json({"compute_80@9.5": 1})})

    fit = runs_on(package, Host(RTX_5090, driver=driver and Version(driver)))

    assert fit.runs == runs
    assert "newer than branch 610 (which one is not known)" in fit.why


@pytest.mark.parametrize(
    ("version", "specifier", "expected"),
    [
        ("2.8.0a0+git1", ">=2.8", True),
        ("2.8.0a0+git1", "<2.8", False),
        ("2.8.0.dev20250101", "==2.8.*", True),
        ("2.8.0rc1", ">=2.8.0rc2", False),
        ("2.7.1+cu126", "==2.7.1", True),
        ("2.7.1+cu126", "==2.7.1+cu128", False),
    ],
)
def test_is_this_version_in_range(version, specifier, expected):
    marker = Condition.parse({"packages": [f"torch{specifier}"]})

    assert marker.holds(Situation(packages={"torch": version})) is expected
    assert fits(version, specifier) is expected


def test_a_checkout_meets_the_floor_of_its_release():
    assert list(clashes({"torch": "2.4.0a0+git1", "bitsandbytes": "0.50.2"}, "linux")) == []


@pytest.mark.parametrize("command", ["advise", "explain", "scan"])
def test_the_commands_take_the_same_spellings(command, tmp_path, capsys):
    (tmp_path / "log").write_text(LOGS["torch"], encoding="utf-8")
    own = {"advise": [], "explain": [str(tmp_path / "log")], "scan": [str(tmp_path)]}[command]

    assert main([command, *own, "--gpu", "2x GTX 1060 6G", "--os", "win", "--driver", "r550"]) == 0
    for flag in ("--gpu", "--os", "--driver"):
        assert main([command, *own, flag, "12.4x"]) == 2
        assert capsys.readouterr().err.startswith(f"gpumatrix: {flag}: ")


@pytest.mark.parametrize(("version", "index", "runs"), [("2.14.1", "", "no"), ("2.14.1", "+cu132", "native")])
def test_a_jetson_takes_the_cubins_of_its_generation_from_cuda_13_2(version, index, runs):
    build = find_build("torch", version + index, "linux", processor="aarch64")

    assert runs_on(build, Host(Capability(8, 7))).runs == runs


@pytest.mark.parametrize(("cuda", "status"), [("13.0", 1), ("13.2", 0)])
def test_scan_knows_that_a_jetson_has_an_arm_processor(cuda, status, tmp_path):
    install(tmp_path, "torch", "2.14.1", torch_files(cuda, "sm_80"))

    assert main(["scan", str(tmp_path), "--gpu", "8.7"]) == status
