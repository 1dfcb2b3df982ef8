import json
import subprocess
import sys

import pytest

from gpumatrix._cli.commands import main
from gpumatrix._compat.install import command_line
from tests.support import driver, records
from tests.support.environments import make_environment


@pytest.fixture
def advise(capsys):
    def run(*words, status=0):
        assert main(["advise", "--json", "--os", "linux", *map(str, words)]) == status
        return json.loads(capsys.readouterr().out)

    return run


def test_the_json_names_the_card_and_the_line(advise):
    answer = advise("--gpu", "1080ti")

    assert answer["gpu"] == {"name": "GeForce GTX 1080 Ti", "cc": "6.1", "arch": "pascal"}
    assert answer["install"].startswith(f"pip install torch=={answer['packages']['torch']} ")
    assert ["tf32"] in [limit["features"] for limit in answer["will_not_work"]]
    assert "No run record backs this" in answer["evidence"][-1]


def test_a_wanted_feature_that_the_card_lacks_comes_first(capsys):
    main(["advise", "--gpu", "T4", "--feature", "Flash_Attention,qlora"])

    assert "Wanted, and will not work:\n  flash-attention: " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--gpu", "RTX 6000"], "ambiguous"),
        (["--gpu", "T4", "--feature", "bf61"], "did you mean 'bf16'"),
        (["--gpu", "T4", "--os", "linus"], "did you mean 'linux'"),
        (["--gpu", "T4", "--os", "macOS"], "no CUDA"),
        (["--gpu", "T4", "--driver", "12.4"], "not a driver version"),
        (["--gpu", "T4", "--python", "nowhere/python"], "no such interpreter"),
        (["--gpu", "T4", "--records", "nowhere"], "no such file"),
        ([], "Name a card"),
        (["--each"], "--each needs the cards"),
    ],
)
def test_bad_input_is_refused(words, message, capsys):
    assert main(["advise", "--json", *words]) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert message in err


def test_without_a_card_it_advises_for_this_machines_cards_and_driver(advise, cards, monkeypatch):
    cards(driver.T4, driver.H100)
    monkeypatch.setenv("FAKE_DRIVER_CUDA", "12040")

    answer = advise()

    assert [gpu["cc"] for gpu in answer["gpus"]] == ["7.5", "9.0"]
    assert answer["cuda"].startswith("12.")


def test_several_cards_share_a_stack_where_they_can(advise):
    assert advise("--gpu", "H100", "--gpu", "P40")["packages"] == advise("--gpu", "P40")["packages"]


def test_alternatives_do_not_hold_each_other_back(advise):
    alone = [advise("--gpu", card) for card in ("K80", "5090")]

    each = advise("--gpu", "K80", "--gpu", "5090", "--each")["each"]

    assert [answer["install"] for answer in each] == [answer["install"] for answer in alone]
    assert advise("--gpu", "K80", "--gpu", "5090", status=1)["each"] == each
    assert advise("--gpu", "Jetson Nano", "--gpu", "5090", "--each", status=1)["each"][1] == each[1]


def test_named_cards_get_their_own_lines_before_the_one_for_a_shared_machine(advise, capsys):
    own = advise("--gpu", "T4")["checked"]["install"]
    main(["advise", "--gpu", "P40", "--gpu", "T4", "--os", "linux"])

    alone, _, together = capsys.readouterr().out.partition("in one machine")
    assert f"{own}\n" in alone
    assert "torch==2.11.0+cu126" in together


@pytest.mark.parametrize("os", ["linux", "windows"])
def test_the_card_that_forces_a_split_is_named(advise, os):
    answer = advise("--gpu", "P40", "--gpu", "5090", "--gpu", "3090", "--os", os)

    assert answer["install"] is None
    assert answer["problem"].startswith("Tesla P40 forces a split")
    assert [[gpu["cc"] for gpu in part["gpus"]] for part in answer["split"]] == [["12.0", "8.6"], ["6.1"]]


def test_the_stacks_of_a_split_run_on_one_driver(advise):
    answer = advise("--gpu", "K80", "--gpu", "T4")

    assert [part["cuda"] for part in answer["split"]] == ["11.8", "11.8"]
    assert "branch 470 at most" in answer["problem"]
    assert "predates" in advise("--gpu", "K80", "--gpu", "5090", status=1)["split"][0]["problem"]


def test_a_driver_that_has_dropped_the_card_comes_first(advise):
    first = advise("--gpu", "P40", "--driver", "590.44")["will_not_work"][0]

    assert (first["features"], first["instead"]) == (["cuda-kernels"], "branch 580")


def test_a_known_issue_is_not_mended_by_a_release_from_before_the_feature(advise, tmp_path):
    folder = make_environment(tmp_path, torch="2.0.1 cu117", bitsandbytes="0.39.0", numpy="1.24.3")

    assert advise("--gpu", "3090", "--os", "wsl", "--python", folder)["changes"] == {
        "bitsandbytes": "0.41.3.post2"
    }


def test_no_stack_exits_1(advise):
    assert "JetPack" in advise("--gpu", "Jetson Nano", status=1)["problem"]
    assert "on Linux alone" in advise("--gpu", "GH200", "--os", "windows", status=1)["problem"]


CHANGES = {
    "the peft and transformers that a mended bitsandbytes needs": (
        "P40",
        {
            "torch": "2.0.1 cu117",
            "numpy": "1.24.3",
            "bitsandbytes": "0.39.0",
            "transformers": "4.30.2",
            "peft": "0.4.0",
        },
        {"bitsandbytes": "0.45.5", "transformers": "4.43.4", "peft": "0.14.0"},
    ),
    "a bitsandbytes that imports what this torch's Triton lacks": (
        "T4",
        {"torch": "2.6.0 cu124", "bitsandbytes": "0.44.1"},
        {"bitsandbytes": "0.45.5"},
    ),
    "nothing": ("P40", {"torch": "2.6.0 cu124", "bitsandbytes": "0.45.5"}, {}),
    "a known issue": ("P40", {"torch": "2.3.1 cu121", "bitsandbytes": "0.42.0"}, {"bitsandbytes": "0.45.5"}),
    "the same versions on a card without the issue": (
        "T4",
        {"torch": "2.3.1 cu121", "bitsandbytes": "0.42.0"},
        {},
    ),
    "another build of the same torch": (
        "P40",
        {"torch": "2.8.0 cu128", "torchvision": "0.23.0 cu128", "torchaudio": "2.8.0 cu128"},
        {"torch": "2.8.0+cu126", "torchvision": "0.23.0+cu126", "torchaudio": "2.8.0+cu126"},
    ),
    # A bare `torch==2.7.1` would leave the installed build in place.
    "PyPI's build of the same torch": ("P40", {"torch": "2.7.1+cu128"}, {"torch": "2.7.1+cu126"}),
    "a CPU build": ("H100", {"torch": "2.11.0+cpu"}, {"torch": "2.11.0+cu130"}),
    "back to the last torch for the card": (
        "P40",
        {"torch": "2.16.0 cu132", "torchvision": "0.29.2 cu132", "torchaudio": "2.11.1 cu132"},
        {"torch": "2.14.1+cu126", "torchvision": "0.29.1+cu126", "torchaudio": "2.11.0+cu126"},
    ),
    "a stray torchvision": (
        "T4",
        {"torch": "2.6.0 cu124", "torchvision": "0.23.0 cu128"},
        {"torchvision": "0.21.0"},
    ),
    "a floor that transformers checks as it runs": (
        "T4",
        {"torch": "2.7.1 cu126", "transformers": "5.27.1", "bitsandbytes": "0.45.5"},
        {"bitsandbytes": "0.46.1"},
    ),
    "NumPy 2": ("T4", {"torch": "2.2.2 cu121", "numpy": "2.1.0"}, {"numpy": "1.26.4"}),
}


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="these old releases have no wheels for it")
@pytest.mark.parametrize(("card", "installed", "changes"), CHANGES.values(), ids=CHANGES)
def test_the_smallest_change(advise, tmp_path, card, installed, changes):
    answer = advise("--gpu", card, "--python", make_environment(tmp_path, **installed))

    assert answer["changes"] == changes
    assert (answer["install"] is None) == (not changes)


def test_the_line_names_that_very_interpreter(advise, tmp_path):
    with_pip = make_environment(tmp_path / "my app", torch="2.8.0 cu128")
    without = make_environment(tmp_path / "bare", pip=False)

    assert (
        "my app" in advise("--gpu", "P40", "--python", with_pip)["install"].partition(" -m pip install ")[0]
    )
    line = advise("--gpu", "P40", "--python", without)["install"]
    assert line.startswith("uv pip install --python ")
    assert "bare" in line
    assert "peft==" in line


def test_powershell_gets_its_call_operator():
    assert (
        command_line([r"C:\My App\python.exe", "numpy<2"], "windows") == r'& "C:\My App\python.exe" "numpy<2"'
    )


def test_records_add_what_was_run_and_speak_only_for_their_card_and_versions(advise, tmp_path):
    advised = advise("--gpu", "P40")["packages"]
    checks = [records.gpu_check("t.py::a", "int8-training"), records.gpu_check("t.py::b", "matmul")]
    results = [records.failed("t.py::a"), records.passed("t.py::b")]
    records.write_record(tmp_path, results, checks=checks, packages=advised)
    records.write_record(tmp_path, results, checks=checks, packages=advised, cards=[records.P100])
    other = {**advised, "torch": "2.7.1+cu126"}
    emulated = {"cards": [records.H100], "profile": "pascal", "stack": "old"}
    records.write_record(tmp_path, results, checks=checks, packages=other, **emulated)

    assert advise("--gpu", "P40", "--records", tmp_path)["evidence"][3:] == [
        "measured on Tesla P40: stack 'main' on pascal 6.1 linux (the advised versions): "
        "fails: int8-training; works: matmul",
        f"emulated on {records.H100.name}: stack 'old' on pascal 6.1 linux (not the advised stack: it had "
        "torch 2.7.1+cu126 [CUDA 12.6]): fails: int8-training; works: matmul",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="the environment must be one for Linux")
@pytest.mark.parametrize("words", [("--gpu", "T4", "--os", "windows"), ("--gpu", "GH200")])
def test_an_environment_for_another_platform_speaks_only_for_its_versions(advise, tmp_path, words):
    folder = make_environment(tmp_path, torch="2.8.0 cu128")

    answer = advise(*words, "--python", folder)

    assert answer["install"].startswith("pip install torch==2.8.0+cu12")
    assert advise("--gpu", "T4", "--python", folder)["install"] is None


def test_the_line_from_pypi_alone_has_its_own_python_range(capsys):
    main(["advise", "--gpu", "P40", "--os", "linux"])
    first, _, second = capsys.readouterr().out.partition("from PyPI alone")

    assert "to 3.14;" in first
    assert "to 3.13;" in second
    assert "to 3.14;" not in second


def test_it_loads_nothing_heavy():
    code = (
        "import sys; from gpumatrix._cli import main; main(['advise', '--gpu', 'p40']); print(*sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert not {"pandas", "pytest", "nox", "jinja2", "ssl"} & set(output.splitlines()[-1].split())


def test_the_checked_line_comes_first_and_the_newest_after_it_as_untried(advise, capsys):
    answer = advise("--gpu", "P40")
    main(["advise", "--gpu", "P40", "--os", "linux"])

    before, _, after = capsys.readouterr().out.partition("untried")
    assert answer["checked"]["install"] in before
    assert answer["install"] in after
    assert answer["checked"]["features"]["tf32"]["outlook"] == "no"
    assert "works" not in {found["outlook"] for found in answer["checked"]["features"].values()}
