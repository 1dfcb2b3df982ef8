import getpass
import json
import re
import socket
from urllib.parse import quote

import pytest

from pytest_gpumatrix._core.records.scrub import Scrubber
from pytest_gpumatrix._core.records.variables import Variables


@pytest.fixture
def scrubber(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "alice")
    monkeypatch.setattr(socket, "gethostname", lambda: "node17.lab.example.org")
    monkeypatch.setenv("HOME", "/nfs/people/alice")
    monkeypatch.setenv("USERPROFILE", "/nfs/people/alice")
    monkeypatch.setenv("MY_API_KEY", "opensesame42")
    return Scrubber()


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("File /nfs/people/alice/thesis/train.py", "people"),
        (r"C:\Users\Bob Smith\AppData\x.dll", "Smith"),
        ("'C:\\\\Users\\\\bob\\\\x.py'", "bob"),
        ("/mnt/c/Users/bob/x", "bob"),
        ("/tmp/pytest-of-alice/pytest-0", "alice"),
        ("/scratch/group7/data/x.bin", "group7"),
        ("node17:4411:4411 [0] NCCL INFO", "node17"),
        ("on node17.lab.example.org", "example"),
        ("Looking in indexes: https://mirror.corp.example/simple", "corp"),
        ("https://download.pytorch.org/whl/cu126", "whl"),
        ("HTTPSConnectionPool(host='mirror.corp.example', port=443)", "corp"),
        ("https://bob:hunter2@github.com/x/y", "hunter2"),
        ("GPU-8f3c1a2b-1234-5678-9abc-def012345678 has fallen off the bus", "8f3c1a2b"),
        ("Serial Number : 1324021054321", "1324021054321"),
        ("Invalid token hf_" + "aB3" * 11, "aB3"),
        ("the key is opensesame42", "opensesame"),
        ("\\\\NODE17 is busy", "NODE17"),
        (r"cannot open \\filer3\team\models\x.bin", "filer3"),
        ("connect to 10.2.33.4 failed", "10.2.33.4"),
        ("refused by 198.51.100.7.", "198.51"),
        ("cannot reach ('8.8.4.4', 53)", "8.8"),
        ("rendezvous at [2001:db8:1::7]:29500 and fe80::1c2:3ff:fe04:506", "db8"),
        ("link fe80::1c2:3ff:fe04:506 is down", "fe04"),
        ("card 00:1a:2b:3c:4d:5e", "1a:2b"),
        ("store.lab.acme.edu did not answer", "acme"),
        ("scp carol@gpu9:data failed", "carol"),
        ("on ip-172-31-5-9", "172"),
        ("tcp6://trainer-0:1234", "trainer"),
        ("env = {'SITE': 'Zurich office', 'A': 1}", "Zurich"),
        ('{"SITE":"Zurich office"}', "office"),
        ("[(b'SITE', b'Zurich')]", "Zurich"),
        ("PWD=x\nSITE=the Zurich office\n", "office"),
        ("Command 'SITE=zurich make' failed", "zurich"),
        ("{'SI...TE': 'Zurich'}", "Zurich"),
        ("environ({'lower': 'Zurich', 'b': '...", "Zurich"),
    ],
)
def test_private_text_goes(scrubber, text, private):
    assert private not in scrubber.text(text)


@pytest.mark.parametrize(
    "text",
    [
        "expected mat1 and mat2 to have the same dtype, but got: c10::Half != float",
        "https://github.com/bigcode-project/starcoder/issues/156",
        "nvidia-curand-cu12==10.3.5.147 and/or 1/2 of a malice",
        "hf_hub_download_with_progress",
        "cuDNN 9.1.0.70, libcublas.so.12.4.5.8 and cuRAND version 10.3.5.147",
        "at 12:30:45 x[1::2] in c10::add and self.model.net, tcp on 127.0.0.1:29500",
        "pass CUDA_LAUNCH_BLOCKING=1, PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True or BLOCK_M=128",
        "torch.distributed.local is in libcudart.so and model.py",
    ],
)
def test_the_rest_stays(scrubber, text):
    assert scrubber.text(text) == text


def test_uvs_way_of_linking_is_no_secret():
    assert Variables({"UV_LINK_MODE": "copy"}).without_any_part("x.to(copy=True)") == "x.to(copy=True)"


def test_a_path_keeps_its_place_in_a_package(scrubber):
    text = scrubber.text("/opt/env/lib/python3.11/site-packages/bitsandbytes/nn/modules.py:5")
    assert text == ".../bitsandbytes/nn/modules.py:5"


def test_a_check_id_loses_only_what_came_from_the_machine(scrubber):
    assert (
        scrubber.check_id("alice/test_a.py::test[/nfs/people/alice/x-a/b]")
        == "alice/test_a.py::test[~/x-a/b]"
    )


def test_checks_that_differ_by_an_index_stay_apart(scrubber):
    first, second = (scrubber.check_id(f"test[https://corp.example/whl/{tag}]") for tag in ("cpu", "cu126"))
    assert first != second
    assert "corp" not in first


def test_a_record_holds_nothing_of_the_machine(run, pytester, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "very-secret-value")
    ran = run("""
        import os, socket, pytest
        def test_it():
            raise OSError(f"{socket.gethostname()} {os.getcwd()}/x {os.environ['HF_TOKEN']}")
        @pytest.mark.xfail(reason=f"see {os.getcwd()}/notes")
        def test_expected(): assert False
        @pytest.mark.hardware(packages=["peft @ https://mirror.corp.example/peft.whl"])
        def test_needs(): pass
    """)
    text = ran.files[0].read_text()
    assert "OSError" in text
    private = "very-secret-value", pytester.path.parent.name, "corp"
    assert not [word for word in private if word in text]


def test_no_piece_of_a_secret_stays(monkeypatch):
    secrets = {
        "HF_TOKEN": "hf_qWeRtYuIoPaSdFgHjKlZxCvBnM1234567",
        "OPENAI_KEY": "zq81JJkd02mxPw77",
        "DB_PASS": "hunter2",
    }
    for name, value in {
        **secrets,
        "TOKENIZERS_PARALLELISM": "disabled",
        "DB": "pg://me:s3cr3tpw@db/x",
    }.items():
        monkeypatch.setenv(name, value)
    shown = {
        "assert 'hf_qWeRtYuIo...xCvBnM1234567' == 'x'": "assert '<token>...<token>' == 'x'",
        "'zq81...Pw77'": "'<token>...<token>'",
        "- SdFgHjKlZxC": "- <token>",
        "key 'zq81JJkd02mxPw77', login 'hunter2', s3cr3tpw": "key '<token>', login '<token>', <token>",
        "{'SET_LATER_KEY': 'abcd1234'}": "{'SET_LATER_KEY': '<token>'}",
        "disabled ... MAX_TOKENS=4096": "disabled ... MAX_TOKENS=4096",
    }
    assert {text: Scrubber().text(text) for text in shown} == shown


@pytest.mark.parametrize("value", ["Zoë Müller", "acme-prod-7", "zebrafish", r"CORP\d'Arcy", "a/b c?d"])
def test_a_variable_s_value_goes_in_any_spelling(monkeypatch, value):
    monkeypatch.setenv("ANYTHING", value)
    scrubber = Scrubber()
    for spelling in (value, repr(value), ascii(value), repr(value.encode()), json.dumps(value), quote(value)):
        assert re.fullmatch(r"""got b?['"]?<\$ANYTHING>['"]?""", scrubber.text(f"got {spelling}"))
    assert scrubber.text(f"'{value[:4]}...{value[-3:]}' == 1") == "'<$ANYTHING>...<$ANYTHING>' == 1"


@pytest.mark.parametrize("options", [["--showlocals"], ["--gpumatrix-isolate"]])
def test_the_environment_reaches_no_field(run, monkeypatch, options):
    for name, value in {"CUSTOMER": "globex", "GIT_AUTHOR_NAME": "Maria Okafor", "MODE": "sparse"}.items():
        monkeypatch.setenv(name, value)
    ran = run(
        """
        import os, sys, pytest
        def test_look_up(): os.environ["MISSING"]
        def test_compared(): assert dict(os.environ) == {}
        def load(row): raise KeyError("no such column")
        def test_data(): load("tneitap"[::-1])
        @pytest.mark.xfail(reason="not for " + os.environ["CUSTOMER"])
        def test_expected(): load("tneitap"[::-1])
        def test_set_here():
            os.environ["FROM_A_FILE"] = "hcetini"[::-1]
            raise ValueError(os.environ["FROM_A_FILE"])
        def test_printed():
            print("Dear", os.environ["GIT_AUTHOR_NAME"].split()[1], file=sys.stderr)
            assert False
        def test_skipped(): pytest.skip(os.environ["CUSTOMER"])
        @pytest.mark.parametrize("word", [os.environ["CUSTOMER"], os.environ["GIT_AUTHOR_NAME"], "sparse"])
        def test_id(word): pass
        """,
        *options,
    )
    text = ran.files[0].read_text()
    assert [word for word in ("globex", "Maria", "Okafor", "patient", "initech") if word in text] == []
    assert "KeyError: 'MISSING'" in ran["test_look_up"].detail
    ids = [name for name, outcome in ran.outcomes.items() if outcome == "passed"]
    assert ids == ["test_id[<$CUSTOMER>]", "test_id[<$GIT_AUTHOR_NAME>]", "test_id[sparse]"]


def test_a_variable_spoils_no_link_and_no_path(monkeypatch):
    monkeypatch.setenv("REPOSITORY_OWNER", "acme")
    link = "https://github.com/acme/tool/issues/3"
    assert Scrubber().link(f"acme saw {link}") == f"<$REPOSITORY_OWNER> saw {link}"
    assert Scrubber().text("/opt/acme/private/site-packages/peft/x.py") == ".../peft/x.py"


def test_root_is_nobodys_name(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "root")
    monkeypatch.setenv("HOME", "/root")
    monkeypatch.setenv("USERPROFILE", "/root")
    checks = ["root/test_a.py::test[root-mean-square]", "test[square/root]", "test[/root/x]"]
    assert list(map(Scrubber().check_id, checks)) == [*checks[:2], "test[~/x]"]
