"""How a model is to be trained or run."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from pytest_gpumatrix._core import Capability

from ..._base import UserError

METHODS = ("infer", "full", "lora", "qlora")
DTYPES = ("fp16", "bf16", "fp32")
#: As transformers' `optim` names them. `adamw` is torch's own, with its defaults.
OPTIMIZERS = (
    "adamw",
    "adamw_torch_fused",
    "adamw_8bit",
    "paged_adamw_8bit",
    "paged_adamw_32bit",
    "adafactor",
    "sgd",
)
#: In one batch. A simulation makes up the values of a larger mask, and masks choose the attention's path.
MOST_TOKENS = 2**23
GENERATED = 16
_USUAL_LENGTH = 2048
_FIRST_WITH_BF16 = Capability(8, 0)


def usual_dtype(cc: Capability) -> str:
    return "bf16" if cc >= _FIRST_WITH_BF16 else "fp16"


@dataclass(frozen=True)
class Model:
    """What transformers makes of a config."""

    architecture: str
    parameters: int
    generates: bool
    context: int | None  # the longest text that it was made for
    runs_past_context: bool
    takes_text: bool = True  # and not sound or images
    takes_more: bool = False  # images or sound, beside text


@dataclass(frozen=True)
class Settings:
    """An empty `dtype` and a `seq` of 0 are left to the card and the model."""

    method: str = "infer"
    quantize: str | None = None
    dtype: str = ""
    batch: int = 1
    seq: int = 0
    checkpointing: bool = False
    optimizer: str = "adamw"
    rank: int = 16
    generated: int = 0  # of the tokens in `seq`
    is_published_in_fp32: bool = False  # and no `dtype` was asked for
    padded: bool = False

    @property
    def trains(self) -> bool:
        return self.method != "infer"

    @property
    def has_adapters(self) -> bool:
        return self.method in ("lora", "qlora")

    @property
    def weights(self) -> str:
        """The type that is loaded. Updates would be lost in fp16, so weights that train stay in fp32."""
        keeps_fp32 = self.method == "full" and (self.dtype == "fp16" or self.is_published_in_fp32)
        return "fp32" if keeps_fp32 else self.dtype

    @property
    def libraries(self) -> list[str]:
        """Those that are needed besides torch, transformers and accelerate."""
        needs = {"bitsandbytes": self.quantize or self.optimizer.endswith("bit"), "peft": self.has_adapters}
        return [name for name, is_needed in needs.items() if is_needed]

    @property
    def loading(self) -> tuple[object, ...]:
        """Settings that are equal in this can share one loaded model."""
        return self.method, self.quantize, self.weights, self.rank

    def completed(self, model: Model, cc: Capability) -> Settings:
        """Raises UserError for a length that the model cannot take."""
        seq = self.seq or min(_USUAL_LENGTH, model.context or _USUAL_LENGTH)
        generated = GENERATED if model.generates and not self.trains else 0
        if model.context and seq > model.context and not model.runs_past_context:
            raise UserError(f"--seq {seq}: the model has positions for {model.context} tokens at most")
        if seq <= generated:
            raise UserError(f"--seq {seq}: it must leave room for a prompt and {generated} new tokens")
        if self.batch * seq > MOST_TOKENS:
            raise UserError(f"a batch of {self.batch} times {seq} tokens is past the limit of {MOST_TOKENS}")
        return replace(self, seq=seq, generated=generated, dtype=self.dtype or usual_dtype(cc))

    def as_json(self) -> dict[str, Any]:
        """What the method does not use is null."""
        unused = [*(() if self.trains else ("optimizer",)), *(() if self.has_adapters else ("rank",))]
        shown = {name: value for name, value in asdict(self).items() if name != "is_published_in_fp32"}
        return {**shown, "weights": self.weights, **dict.fromkeys(unused)}

    def options_against(self, other: Settings) -> list[str]:
        """The options that turn the other settings into these."""
        if self.method == "qlora" and not other.quantize:
            other = replace(other, quantize="4bit")  # the method says so
        words = []
        for name in ("method", "quantize", "dtype", "checkpointing", "optimizer", "rank", "batch", "seq"):
            value = getattr(self, name)
            if value != getattr(other, name):
                words += [f"--{name}", *([] if value is True else [str(value)])]
        return words
