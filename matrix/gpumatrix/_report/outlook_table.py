"""Well-known cards by the main features, in words: the table that a README and the site open with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_gpumatrix._core.facts import resolve_gpu

from .._base import for_markdown
from .._compat import needs_for
from .._table import FEATURE_WORDS, CheckedStack, Outlook, checked_stack
from .content import Content
from .markdown import table

WELL_KNOWN_CARDS = (
    *("GTX 980", "GTX 1070", "P100", "P40", "V100", "T4"),
    *("RTX 3060", "RTX 3090", "A100", "RTX 4090", "H100", "RTX 5090"),
)
MAIN_FEATURES = (
    *("qlora-training", "4bit-inference", "int8-inference", "llama-cpp-offload"),
    *("torch-compile", "bf16", "flash-attention"),
)
MEANINGS = {
    "works": "it passed on a real card of that compute capability",
    "expected": "it passed under emulation, or on another card or OS, and the builds hold code for this card",
    "slow": "it works or is expected to, but slowly, as the card has no hardware for it",
    "no": "it does not work with these versions",
    "card too old": "no version can help",
    "card too small": "not even a 1B model fits in its memory",
    "unknown": "nothing that ran speaks for the card",
}


def outlook_table(content: Content) -> Iterator[str]:
    """Nothing where no card has a checked stack."""
    covered = {target.cc for target in content.table.targets if target.os == "linux"}
    stacks = {
        name: stack
        for name in (WELL_KNOWN_CARDS if content.experience else ())
        if (card := resolve_gpu(name)).cc in covered
        and (stack := checked_stack(content.experience, needs_for([card], "linux")))
    }
    if not stacks:
        return
    shared = _shared_versions(list(stacks.values()))
    differing = [name for name in next(iter(stacks.values())).packages if name not in shared]
    rows = [
        [
            name,
            *(_word(stack.features[feature]) for feature in MAIN_FEATURES),
            *(for_markdown(stack.packages[package]) for package in differing),
        ]
        for name, stack in stacks.items()
    ]
    headings = ["On Linux", *map(FEATURE_WORDS.__getitem__, MAIN_FEATURES)]
    yield table([*headings, *(f"with {package}" for package in differing)], rows)
    used = {word.strip("*") for row in rows for word in row}
    yield " ".join(f"*{word}*: {meaning}." for word, meaning in MEANINGS.items() if word in used)
    versions = for_markdown(", ".join(f"{name} {version}" for name, version in shared.items()))
    yield f" All with {versions}." if shared else ""
    if settings := sorted({setting for stack in stacks.values() for setting in stack.settings}):
        yield f" Set {' and '.join(f'`{setting}`' for setting in settings)}, as the checks did."
    yield "\n"


def _shared_versions(stacks: Sequence[CheckedStack]) -> dict[str, str]:
    first = stacks[0].packages.items()
    return {name: version for name, version in first if all(s.packages[name] == version for s in stacks)}


def _word(found: Outlook) -> str:
    if found.is_too_small:
        return "card too small"
    if found.is_hardware_limit:
        return "card too old"
    if found.is_slow:
        return "slow"
    return "**works**" if found.outlook == "works" else found.outlook
