"""JAX's attention in bf16, compiled as a model would be.

Outside `jit`, JAX catches the card's refusal itself and tries again with another algorithm.
"""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or it takes most of the GPU from the other cases

import jax  # type: ignore[import-not-found]

inputs = jax.random.normal(jax.random.key(0), (3, 2, 128, 4, 64)).astype("bfloat16")
out = jax.jit(jax.nn.dot_product_attention)(*inputs)
wanted = jax.nn.dot_product_attention(*inputs.astype("float32"))
error = float(jax.numpy.linalg.norm(out - wanted) / jax.numpy.linalg.norm(wanted))
if jax.default_backend() != "gpu" or not error <= 0.02:
    raise SystemExit(f"wrong numbers on the {jax.default_backend()}: the relative error is {error:.3g}")
