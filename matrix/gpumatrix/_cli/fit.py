"""`gpumatrix fit`."""

from __future__ import annotations

import argparse
from dataclasses import replace

from pytest_gpumatrix._core.hardware import Profile
from pytest_gpumatrix._emulation import EmulationError, parse_profile
from pytest_gpumatrix._simulation import as_simulated, obstacle

from .._base import UserError
from .._execution import fitting
from .._execution.runner import stdout_to_stderr
from .._execution.stacks import stopping_cleanly
from . import options
from .progress import ProgressLine

_EXAMPLE = 'gpumatrix fit Qwen/Qwen2.5-7B --gpu "RTX 3060 12GB" --method qlora --seq 2048'
_OTHER_NAMES = {"adamw_torch": "adamw", "adamw8bit": "adamw_8bit", "adamw_bnb_8bit": "adamw_8bit"}
_MOST_RANK = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"For example: {_EXAMPLE}"
    parser.add_argument("model", metavar="MODEL", help="a Hub id, a folder or a config.json")
    options.add_gpu(parser, "perhaps with its size", many=True, type=str)
    parser.add_argument(
        "--method", choices=fitting.METHODS, type=str.lower, default="infer", help="(default: infer)"
    )
    parser.add_argument(
        "--quantize", choices=("8bit", "4bit"), type=str.lower, help="the weights, by bitsandbytes"
    )
    parser.add_argument(
        "--dtype",
        choices=fitting.DTYPES,
        type=str.lower,
        help="(default: bf16 from Ampere on, and fp16 before)",
    )
    parser.add_argument("--batch", type=int, metavar="N", help="texts at a time (default: 1)")
    parser.add_argument(
        "--seq", type=int, metavar="N", help="tokens in each (default: 2048, or the model's most)"
    )
    parser.add_argument("--checkpointing", action="store_true", default=None, help="recompute activations")
    parser.add_argument(
        "--optimizer",
        choices=fitting.OPTIMIZERS,
        type=_optimizer,
        metavar="NAME",
        help="%(choices)s (default: adamw)",
    )
    parser.add_argument("--rank", type=int, metavar="N", help="of LoRA (default: 16)")
    parser.add_argument("--max", choices=("batch", "seq"), help="find the largest that fits")
    options.add_python(parser, "an interpreter or environment, in place of the card's checked stack")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    settings, profiles = _settings(arguments), _profiles(arguments)
    if problem := obstacle():
        raise UserError(problem)
    config = fitting.find_config(arguments.model)
    settings = replace(settings, is_published_in_fp32=config.is_fp32 and not settings.dtype)
    question = fitting.Question(config, settings, arguments.max, arguments.python)
    with stopping_cleanly(), stdout_to_stderr(), ProgressLine() as show:

        def progress(profile: Profile, tried: fitting.Settings) -> None:
            show(f"simulating {profile.name}: {fitting.settings_words(tried)}")

        answers = list(fitting.answers_for(question, profiles, progress))
    if arguments.json:
        options.print_json({"cards": list(map(fitting.as_json, answers))})
    else:
        print("\n".join(fitting.as_text(arguments.model, answers)))
    return int(not all(answer.run.fits for answer in answers))


def _optimizer(text: str) -> str:
    name = text.lower().replace("-", "_")
    return _OTHER_NAMES.get(name, name)


def _settings(arguments: argparse.Namespace) -> fitting.Settings:
    names = ("method", "quantize", "dtype", "batch", "seq", "checkpointing", "optimizer", "rank")
    stated = {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}
    settings = fitting.Settings(**stated)
    for name in ("batch", "seq", "rank"):
        if stated.get(name, 1) < 1:
            raise UserError(f"--{name}: {stated[name]} is not a positive number")
    if settings.rank > _MOST_RANK:
        raise UserError(f"--rank: {settings.rank} is past the limit of {_MOST_RANK}")
    unused = {"rank": not settings.has_adapters, "quantize": settings.method == "full"}
    for name in ("checkpointing", "optimizer", "rank", "quantize"):
        if name in stated and unused.get(name, not settings.trains):
            raise UserError(
                f"--{name} does not go with --method {settings.method}; add --method lora, for one"
            )
    if settings.has_adapters:  # QLoRA is LoRA on 4 bits
        quantize = settings.quantize or ("4bit" if settings.method == "qlora" else None)
        return replace(settings, quantize=quantize, method="qlora" if quantize == "4bit" else "lora")
    return settings


def _profiles(arguments: argparse.Namespace) -> list[Profile]:
    if not arguments.gpu:
        raise UserError(f"name a card with --gpu, as in: {_EXAMPLE}")
    try:
        profiles = [as_simulated(parse_profile(name)) for name in arguments.gpu]
    except (ValueError, EmulationError) as error:
        raise UserError(f"--gpu: {error}") from None
    for profile in profiles:
        if not profile.memory:
            raise UserError(
                f'--gpu: the memory of {profile.name} is not known; add it, as in "{profile.name} 8GB"'
            )
    return list(dict.fromkeys(profiles))
