"""The check that a program ends with."""

import torch


def expect_close(found: torch.Tensor, wanted: torch.Tensor, tolerance: float = 0.02) -> None:
    """Ends the program unless the relative error is within the tolerance. NaN is never within it."""
    found, wanted = found.detach().cpu().double(), wanted.detach().cpu().double()
    error = ((found - wanted).norm() / wanted.norm()).item()
    if not error <= tolerance:
        raise SystemExit(f"wrong numbers: the relative error is {error:.3g}")
    print(f"right numbers: the relative error is {error:.3g}")
