"""Compares the predicted peaks with the measured ones, after making either anew if asked to.

Commit the predictions before a GPU runs the programs. The interpreter in TEST_STACK_PYTHON needs a CUDA build
of torch, transformers, peft, bitsandbytes and diffusers, in the same versions both times.
"""

from __future__ import annotations

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from ..simulated import run_module

NAMES = (
    *("llama-full", "llama-lora", "llama-qlora", "llama-8bit-lora", "llama-generate", "qwen2-fp16-padded"),
    *("qwen2-4bit-generate", "gemma2-eager-lora", "mixtral-full", "pythia-trainer", "gpt2-fp32"),
    *(
        "gpt2-8bit-adam",
        "bert-padded",
        "bert-inference",
        "t5-full",
        "vit-full",
        "whisper-full",
        "resnet-full",
    ),
    *("diffusion-full", "diffusion-draw"),
)
PREDICTED, MEASURED = (Path(__file__).with_name(f"{name}.jsonl") for name in ("predicted", "measured"))
_TOLERANCE = 0.01
_LEAST_WITHIN = 18


def _run(card: str | None, name: str) -> dict[str, Any]:
    ended, seen = run_module(card, [f"{__package__}.programs", name])
    if ended.returncode or seen.doubts:
        print(name, *seen.doubts, ended.stderr[-3000:], flush=True)
        return {"name": name}
    peaks = json.loads(ended.stdout.splitlines()[-1])
    print(f"{name}: {peaks['allocated'] / 2**20:.1f} MiB", flush=True)
    return {"name": name, **peaks}


def load(file: Path) -> dict[str, dict[str, Any]]:
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return {entry["name"]: entry for entry in map(json.loads, lines)}


def error(predicted: dict[str, Any], measured: dict[str, Any]) -> float | None:
    """None where one of the two did not run, or ran other versions. That is a miss."""
    if "allocated" not in predicted or predicted["versions"] != measured.get("versions"):
        return None
    return float(predicted["allocated"] / measured["allocated"] - 1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peaks", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the programs whose names contain one of these")
    making = parser.add_mutually_exclusive_group()
    making.add_argument("--predict", metavar="CARD", help="simulate the programs as this card")
    making.add_argument("--measure", action="store_true", help="run them on this machine's GPU")
    parser.add_argument("--jobs", type=int, default=1, help="programs at a time; each takes up to 20 GiB")
    options = parser.parse_args()
    if options.predict or options.measure:
        file = PREDICTED if options.predict else MEASURED
        entries = load(file)
        chosen = [name for name in NAMES if any(part in name for part in options.names or [""])]
        with ThreadPoolExecutor(options.jobs) as pool:
            for entry in pool.map(partial(_run, options.predict), chosen):
                entries[entry["name"]] = entry
                file.write_text(
                    "".join(f"{json.dumps(each)}\n" for each in entries.values()), encoding="utf-8"
                )

    predicted, measured = load(PREDICTED), load(MEASURED)
    errors = {name: error(predicted.get(name, {}), measured.get(name, {})) for name in NAMES}
    for name, off in errors.items():
        print(f"{name}: {'not comparable' if off is None else format(off, '+.2%')}")
    within = sum(off is not None and abs(off) <= _TOLERANCE for off in errors.values())
    print(f"{within} of {len(NAMES)} are within {_TOLERANCE:.0%}; the target is {_LEAST_WITHIN}.")
    return int(within < _LEAST_WITHIN)


if __name__ == "__main__":
    raise SystemExit(main())
