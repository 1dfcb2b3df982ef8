import random

import pytest

from tests.support.binaries import bitsandbytes_files, library, pe, wheel


@pytest.fixture(autouse=True)
def _releases(index):
    wheel(index.folder, "x", "1.0", {"x/a.so": library("sm_61")})
    wheel(index.folder, "x", "1.0", {"x/a.so": library("sm_87")}, "cp311-cp311-manylinux_2_28_aarch64")
    wheel(index.folder, "x", "1.0", {"x/a.pyd": library("sm_75", container=pe)}, "cp39-cp39-win_amd64")
    wheel(index.folder, "x", "2.0", {"x/a.so": library("sm_80")})


def cubins(result):
    return [sm for counts in result.target["libraries"].values() for sm in counts["cubin"]]


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize(("system", "found"), [("linux", "sm_61"), ("WSL", "sm_61"), ("windows", "sm_75")])
def test_takes_the_wheel_of_the_chosen_os(scan, index, ranges, system, found):
    index.serves_ranges = ranges
    assert cubins(scan("X==1.0", "--os", system, "--json")) == [found]


def test_a_large_member_that_is_no_library_is_not_fetched(scan, index):
    index.cut_after = 2**16  # reading all of it would take over 40 requests
    wheel(
        index.folder,
        "x",
        "3.0",
        {"x/weights": random.Random(0).randbytes(3 * 2**20), "x/a.so": library("sm_90")},
    )
    assert cubins(scan("x==3.0", "--os", "linux", "--json")) == ["sm_90"]
    assert len(index.downloads) < 8


def test_find_links_count_and_a_local_label_wins_as_with_pip(scan, tmp_path, monkeypatch):
    wheel(tmp_path / "links", "x", "1.0+cu126", {"x/a.so": library("sm_50")})
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    assert scan("x==1.0", "--os", "linux", "--json").target["wheel"].startswith("x-1.0+cu126-")


def test_linux_libraries_in_a_wheel_for_any_platform_do_not_run_on_windows(scan, index):
    wheel(index.folder, "bitsandbytes", "0.42.0", bitsandbytes_files(cuda121="sm_80"), "py3-none-any")
    statuses = [
        scan("bitsandbytes==0.42.0", "--gpu", "8.6", "--os", os).status for os in ("linux", "windows")
    ]
    assert statuses == [0, 1]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("y==1", "no such package"),
        ("x==3", "no such release; the newest are 1.0, 2.0"),
        ("x==2.0", "no wheel for windows on x86_64, only manylinux_2_28_x86_64"),
        ("x==", "neither a file nor name==version"),
        ("x", "write name==version"),
    ],
)
def test_says_what_is_missing(scan, word, message):
    result = scan(word, "--os", "windows")
    assert result.status == 2
    assert message in result.err
