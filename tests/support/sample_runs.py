"""Invented records of a realistic size and mix, for the tests of the outputs and the site."""

from pytest_gpumatrix._core.capability import CAPABILITIES, Capability
from pytest_gpumatrix._core.facts.condition import Condition, Situation
from pytest_gpumatrix._core.records.model import Check, Compile, Result, Setback, Timing
from tests.support import records
from tests.support.records import gpu_check, write_record

BNB = ("torch", "bitsandbytes")
DTYPE = "test_int8.py::test_int8_backward_under_autocast"
PAGED = "test_optimizers.py::test_paged_optimizer[adamw32]"
CHECKS = [
    gpu_check("test_torch.py::test_kernel_launches", "cuda-kernels"),
    gpu_check("test_torch.py::test_matmul[fp32]", "matmul"),
    gpu_check("test_torch.py::test_matmul[fp16]", "matmul"),
    gpu_check("test_torch.py::test_bf16", "bf16", needs=[{"features": ["bf16"]}]),
    gpu_check("test_torch.py::test_flash", "flash-attention", needs=[{"cc": ">=8.0"}]),
    gpu_check("test_torch.py::test_nccl", "multi-gpu", needs=[{"count": 2}]),
    gpu_check("test_int8.py::test_int8_wide_layer_stays_finite", "int8-inference", kernels=BNB),
    gpu_check(DTYPE, "int8-training", kernels=BNB),
    gpu_check("test_int8.py::test_lora_loss_falls", "int8-training", kernels=BNB),
    gpu_check("test_4bit.py::test_qlora_loss_falls", "qlora-training", kernels=BNB),
    gpu_check(PAGED, "paged-optimizers", kernels=BNB),
    Check("test_int8.py::test_lora_on_cpu", "int8-training"),
    Check("test_import.py::test_import", "bitsandbytes"),
]
STACKS = {
    "newest": {"torch": "2.11.0+cu130", "transformers": "5.2.0", "bitsandbytes": "0.50.2", "peft": "0.18.0"},
    "legacy": {"torch": "2.7.1+cu126", "transformers": "4.57.6", "bitsandbytes": "0.48.2", "peft": "0.17.1"},
    "mid-2023": {"torch": "2.0.1+cu117", "transformers": "4.30.2", "bitsandbytes": "0.39.0", "peft": "0.4.0"},
}
_OLDEST_KERNELS = {"newest": (7, 5), "legacy": (5, 0), "mid-2023": (3, 7)}
_MISMATCH = "RuntimeError: expected mat1 and mat2 to have the same dtype, but got: c10::Half != float"


def write_sample(folder):
    """An H100 natively and under every profile, two Pascal cards, a Windows T4, and a broken stack."""
    for stack in STACKS:
        for profile in (None, *records.PROFILES):
            _write(folder, stack, records.H100, profile)
    _write(folder, "legacy", records.P40)
    _write(folder, "mid-2023", records.P40)
    _write(folder, "legacy", records.P100, broken="test_4bit.py::test_qlora_loss_falls")
    _write(folder, "newest", records.card("Tesla T4", "7.5", prefetch=False), os="windows")
    conflict = Setback("stack", "transformers 5.2.0 needs bitsandbytes>=0.46.1", "No solution found")
    attempts = [
        Compile(toolkit, "ptxas", cc, (toolkit, cc) not in (("11.7", "9.0"), ("13.0", "6.1")))
        for toolkit in ("11.7", "11.8", "13.0")
        for cc in ("6.1", "9.0")
    ]
    write_record(
        folder,
        cards=[records.H100],
        stack="clash",
        setback=conflict,
        compiles=attempts,
        suite_name="gpumatrix",
    )
    return folder


def _write(folder, stack, card, profile=None, *, os="linux", broken=None):
    cc = (profile and records.PROFILES[profile].cc) or card.cc
    prefetch = records.PROFILES[profile].prefetch if profile else card.prefetch
    results = [_result(check, stack, cc, prefetch) for check in CHECKS if check.id != broken]
    if broken:
        results.append(records.failed(broken, "AssertionError: the loss rose from 4.1 to 4.3"))
    verdicts = {str(c): "native" if c >= _OLDEST_KERNELS[stack] else "no" for c in CAPABILITIES}
    write_record(
        folder,
        results,
        checks=CHECKS,
        cards=[card],
        os=os,
        stack=stack,
        packages=STACKS[stack],
        suite_name="gpumatrix",
        profile=profile,
        kernels=records.scan(torch=verdicts),
    )


def _result(check, stack, cc: Capability, prefetch):
    if not check.gpu:
        return records.passed(check.id, None)
    for needs in check.needs:
        if "count" in needs:
            return records.skipped(check.id, "inapplicable", "needs 2 GPUs; found 1")
        for unmet in Condition.parse(needs).unmet(Situation(cc=cc)):
            return records.skipped(check.id, "floor", f"needs {unmet.needed}; found {unmet.found}")
    if stack == "mid-2023" and check.id == DTYPE and cc < (7, 5):
        detail = f"    def backward(ctx, grad):\n>       return torch.matmul(grad, CB)\nE       {_MISMATCH}"
        return records.failed(check.id, _MISMATCH, detail=detail, known_issue="int8-fallback-dtype")
    if stack == "mid-2023" and check.id == PAGED and not prefetch:
        detail = "Error invalid device ordinal at line 359 in file /src/csrc/pythonInterface.c"
        return Result(
            check.id, "crashed", 0, reason="exit(1)", detail=detail, known_issue="prefetch-unsupported"
        )
    return records.passed(
        check.id, timings={"step": Timing(1.25, 0.05, 20)} if check.feature == "matmul" else {}
    )
