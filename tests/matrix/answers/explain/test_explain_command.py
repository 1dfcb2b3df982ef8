import gzip
import io
import json
import random
import sys

import pytest

from gpumatrix._answers.explain import log_file
from gpumatrix._cli.commands import main

NAN = "RuntimeError: probability tensor contains either `inf`, `nan` or element < 0\n"
NVIDIA_SMI = """\
| NVIDIA-SMI 535.104.05             Driver Version: 535.104.05   CUDA Version: 12.2     |
| GPU  Name                 Persistence-M | Bus-Id        Disp.A | Volatile Uncorr. ECC |
|   0  NVIDIA GeForce RTX 3090        Off | 00000000:01:00.0 Off |                  N/A |
|   1  Tesla P40                      Off | 00000000:02:00.0 Off |                  Off |
"""
COLLECT_ENV = """\
PyTorch version: 2.1.2+cu121
OS: Ubuntu 22.04.3 LTS (x86_64)
Python platform: Linux-5.15.133.1-microsoft-standard-WSL2-x86_64-with-glibc2.35
CUDA runtime version: 11.5.119
GPU models and configuration: GPU 0: Tesla V100-SXM2-32GB
Nvidia driver version: 546.33
"""
BANNER = r"""
CUDA SETUP: Highest compute capability among GPUs detected: 6.1
CUDA SETUP: Loading binary C:\env\site-packages\bitsandbytes-0.39.0-py3.9.egg\libbitsandbytes_cuda117.dll
"""


@pytest.fixture
def explain(tmp_path, capsys):
    def run(content, *flags):
        log = tmp_path / "train.log"
        log.write_bytes(content.encode() if isinstance(content, str) else content)
        status = main(["explain", str(log), *flags])
        out, err = capsys.readouterr()
        assert (status, bool(out)) == ((2, False) if err else (0, True))
        return err or (json.loads(out) if "--json" in flags else out)

    return run


@pytest.mark.parametrize(
    ("log", "setting"),
    [
        (NVIDIA_SMI, {"gpu": "Tesla P40", "cc": "6.1", "driver": "535.104.05"}),
        (
            COLLECT_ENV,
            {"torch": "2.1.2+cu121", "gpu": "Tesla V100", "cc": "7.0", "os": "wsl"}
            | {"cuda": "12.1", "nvcc": "11.5", "driver": "546.33"},
        ),
        (BANNER, {"bitsandbytes": "0.39.0", "cc": "6.1", "os": "windows", "cuda": "11.7"}),
        (
            "bitsandbytes      0.41.1\nopen-clip-torch   2.20.0\ntorch             2.0.1\n",
            {"bitsandbytes": "0.41.1", "torch": "2.0.1"},
        ),
        ("Name: bitsandbytes\nVersion: 0.41.1\n", {"bitsandbytes": "0.41.1"}),
        ("Requirement already satisfied: bitsandbytes in ./lib (0.42.0)\n", {"bitsandbytes": "0.42.0"}),
        ("pip install -U bitsandbytes>=0.46.1; bf16 is only supported on A100+ GPUs", {}),
        (
            "xformers 0.0.22 requires torch==2.0.1, but you have torch 2.1.0",
            {"torch": "2.1.0", "xformers": "0.0.22"},
        ),
        ("I run it on my GTX 1080 Ti.", {"gpu": "GeForce GTX 1080 Ti", "cc": "6.1"}),
        ("GPU: P40", {"gpu": "Tesla P40", "cc": "6.1"}),
        ("GPU 0 has a total capacity of 23.65 GiB; nvidia-nvtx-cu12 12.1.3; gpu 750 MB; gpus: 4090", {}),
    ],
)
def test_the_setting_is_read_from_the_log(explain, log, setting):
    assert explain(log, "--json")["setting"] == setting


def test_flags_win_over_the_log(explain):
    assert explain(BANNER + NAN, "--json")["findings"][0]["confidence"] == "likely"
    assert explain(BANNER + NAN, "--json", "--gpu", "2x A100 (80 GB each)")["findings"] == []
    assert explain(BANNER + NAN, "--json", "--package", "BitsAndBytes==0.50.2")["findings"] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_encoding_reads_alike(explain, encoding):
    log = "caf\xe9\n" + BANNER + NAN
    assert explain(log.replace("\n", "\r\n").encode(encoding), "--json") == explain(log, "--json")


def test_utf16_that_was_appended_to_utf8(explain):
    assert explain(BANNER.encode() * 3 + NAN.encode("utf-16"), "--json") == explain(BANNER + NAN, "--json")


@pytest.mark.parametrize("words", [["-"], []])
def test_standard_input(monkeypatch, capsys, words):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(NAN.encode("utf-16"))))
    assert main(["explain", *words]) == 0
    out = capsys.readouterr().out
    assert out.startswith("int8-fallback-nan (possible)")
    assert "--gpu NAME" in out


@pytest.mark.parametrize("words", [["-"], []])
def test_a_closed_standard_input_is_refused(monkeypatch, capsys, words):
    monkeypatch.setattr(sys, "stdin", None)
    assert main(["explain", *words]) == 2
    assert "standard input: is closed" in capsys.readouterr().err


def test_no_finding_is_said_plainly(explain):
    assert explain("KeyError: 'text'").startswith("No compatibility fault found")


def test_the_log_cannot_steer_the_terminal(explain):
    assert not {"\x1b", "\x07", "\u202e"} & set(explain("\x1bc\x07\u202e" + NAN))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (random.Random(0).randbytes(5000), "is a binary file"),
        (b"\x7fELF\x02\x01\x01" + bytes(500), "is a binary file"),
        (b"\x89PNG\r\n\x1a\n", "is a binary file"),
        (bytes(range(4)) + b"some text" * 50, "is a binary file"),
        (bytes(5000), "is a binary file"),
        (gzip.compress(NAN.encode()), "unpack it first"),
        (b" \n", "is empty"),
    ],
    ids=["random", "elf", "png", "header", "zeros", "gzip", "empty"],
)
def test_what_is_no_log_is_refused(explain, content, cause):
    message = explain(content)
    assert "train.log" in message
    assert cause in message


def test_a_log_past_the_limit_is_refused(explain, monkeypatch, capsys):
    monkeypatch.setattr(log_file, "LIMIT", 2**20)
    assert "limit of 1 MiB" in explain(b"a\n" * 2**20)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\n" * 2**20)))
    assert main(["explain", "-"]) == 2
    assert "standard input: is larger" in capsys.readouterr().err


def test_a_missing_file_and_a_folder_are_refused(tmp_path, capsys):
    for path in (tmp_path / "none.log", tmp_path):
        assert main(["explain", str(path)]) == 2
        assert f"{path}: cannot be read" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--gpu", "RTX 6000", "ambiguous"),
        ("--gpu", "Voodoo 3", "unknown GPU"),
        ("--os", "windos", "did you mean 'windows'"),
        ("--cuda", "new", "version"),
        ("--driver", "", "version"),
        ("--package", "bitsandbytes", "name and version"),
        ("--package", "torch==latest", "name and version"),
    ],
)
def test_a_bad_flag_is_refused(explain, flag, value, cause):
    message = explain(NAN, flag, value)
    assert flag in message
    assert cause in message
