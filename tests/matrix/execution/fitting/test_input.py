"""What fit says to bad options, configs and Hub answers, all before any stack is needed."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gpumatrix._base import UserError
from gpumatrix._cli import main
from gpumatrix._execution.fitting import ModelConfig, Settings, find_config
from gpumatrix._execution.fitting.settings import Model
from pytest_gpumatrix._core import Capability

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="simulation needs Linux")
LLAMA = {"model_type": "llama", "note": "Größe"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a card with --gpu"),
        ("--gpu pascal", "the memory of pascal is not known"),
        ("--gpu T44", "--gpu: "),
        ("--gpu T4 --batch 0", "--batch: 0 is not a positive number"),
        ("--gpu T4 --checkpointing", "--checkpointing does not go with --method infer"),
        ("--gpu T4 --method full --quantize 4bit", "--quantize does not go with --method full"),
        ("--gpu T4 --method full --rank 8", "--rank does not go with --method full"),
        ("--gpu T4 --method lora --rank 5000", "past the limit of 4096"),
    ],
)
def test_bad_options_get_one_line(words, message, capsys):
    assert main(["fit", "config.json", *words.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ("[]", "has no model_type"),
        ('{"peft_type": "LORA"}', "has no model_type"),
        (
            '{"model_type": "llama", "quantization_config": {"quant_method": "awq"}}',
            "already quantized with awq",
        ),
        (" " * 5 * 2**20, "larger than the limit of 4 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_config_is_named(tmp_path, text, message):
    (tmp_path / "config.json").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=message) as caught:
        find_config(str(tmp_path))
    assert str(tmp_path) in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_reads_as_people_save_it(tmp_path, encoding):
    file = tmp_path / "mine.json"
    file.write_text(json.dumps(LLAMA, ensure_ascii=False, indent=1), encoding=encoding, newline="\r\n")
    assert find_config(str(file)).content == LLAMA


@pytest.mark.parametrize(
    ("keys", "is_fp32"),
    [
        ({"torch_dtype": "float32"}, True),
        ({"architectures": ["A"]}, True),
        ({"architectures": ["A"], "dtype": "bfloat16"}, False),
        ({}, False),
    ],
)
def test_a_checkpoint_in_fp32_is_trained_in_full_as_it_is(keys, is_fp32):
    settings = Settings("full", dtype="bf16", is_published_in_fp32=ModelConfig("model", keys).is_fp32)
    assert settings.weights == ("fp32" if is_fp32 else "bf16")


def test_a_config_chooses_no_code_to_fetch(tmp_path):
    choices = {"attn_implementation": "someone/kernel", "_attn_implementation_internal": "someone/kernel"}
    (tmp_path / "config.json").write_text(json.dumps({**LLAMA, **choices, "text_config": choices}))
    assert find_config(str(tmp_path)).content == {**LLAMA, "text_config": {}}


@pytest.fixture(scope="module")
def hub():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = json.dumps({"model_type": 7}).encode()
            errors = {
                "gated": (401, "GatedRepo"),
                "absent": (401, "RepoNotFound"),
                "gguf": (404, "EntryNotFound"),
            }
            status, code = errors.get(self.path.split("/")[2], (200, ""))
            self.send_response(status)
            for pair in {
                "X-Error-Code": code,
                "X-Repo-Commit": "a" * 40,
                "ETag": '"b"',
                "Content-Length": len(body),
            }.items():
                self.send_header(*pair)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *words):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.mark.parametrize(
    ("model", "offline", "message"),
    [
        ("lab/gated", "0", "is gated; accept its terms"),
        ("lab/absent", "0", "no public model on the Hub"),
        ("lab/gguf", "0", "has no config.json"),
        ("https://huggingface.co/lab/odd", "0", "has no model_type"),
        ("lab/odd", "1", "the Hub cannot be reached"),
    ],
)
def test_the_hubs_answers_get_one_line_and_only_the_config_is_fetched(hub, tmp_path, model, offline, message):
    settings = {"HF_ENDPOINT": hub[0], "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": offline}
    command = [sys.executable, "-m", "gpumatrix", "fit", model, "--gpu", "T4"]
    ended = subprocess.run(
        command, env={**os.environ, **settings}, capture_output=True, text=True, check=False
    )
    [line] = ended.stderr.splitlines()
    assert (ended.returncode, message in line) == (2, True), line
    assert all(path.endswith("/config.json") for path in hub[1] if "/resolve/" in path)


def test_the_card_and_the_model_complete_the_settings():
    bert, llama = Model("Bert", 1, False, 512, False), Model("Llama", 1, True, 4096, True)
    turing, ampere = Capability(7, 5), Capability(8, 6)
    assert Settings().completed(bert, turing) == Settings(dtype="fp16", seq=512)
    assert Settings().completed(llama, ampere) == Settings(dtype="bf16", seq=2048, generated=16)
    assert Settings(seq=9000).completed(llama, ampere).seq == 9000
    assert [Settings("full").completed(llama, cc).weights for cc in (turing, ampere)] == ["fp32", "bf16"]
    for asked, model, message in [
        (Settings(seq=513), bert, "512 tokens at most"),
        (Settings(seq=16), llama, "room for a prompt"),
        (Settings(batch=5000), llama, "past the limit"),
    ]:
        with pytest.raises(UserError, match=message):
            asked.completed(model, ampere)
