"""Each shape in further words, and look-alikes that it must leave alone. The messages are invented."""

import pytest

from tests.support.explain import first


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("GPU 1 does not have capability 6.0 or greater", "operation-unsupported"),
        ("RuntimeError: check failed (scan.hpp:8): Unsupported architecture", "operation-unsupported"),
        ("RuntimeError: this path requires an RTX 40 series GPU or newer", "operation-unsupported"),
        ("RuntimeError: Unsupported architecture: llama9", None),
        ("sys/cdefs.h:807:2: error: Unsupported architecture", None),
        ("ERROR: built for driver release 550.54 or later, but 535.10 was detected", "driver-too-old"),
        ("Error: your GPU driver is out of date", "driver-too-old"),
        ("Vulkan error: your GPU driver is out of date", None),
        ("Error: this binary requires glibc 2.28 or later", "glibc-too-old"),
        ("ImportError: please compile the WarpScan CUDA op first", "optional-package-missing"),
        ("ModuleNotFoundError: No module named 'warp_rasterizer'", "optional-package-missing"),
        ("ImportError: `warp_attn` is required for long inputs", "optional-package-missing"),
        ("ImportError: 'Sampler' requires 'torch-sparse'", "optional-package-missing"),
        ("ModuleNotFoundError: No module named 'attention'", None),
        ("AttributeError: torchaudio.set_audio_backend", "library-version-conflict"),
        ("ModuleNotFoundError: No module named 'warpdrive.editor'", "library-version-conflict"),
        ("ModuleNotFoundError: No module named 'utils.general'", None),
        ("RuntimeError: the CUDA backend is not available in this build", "cpu-only-build"),
        ("Error: the weights do not fit on the GPU", "out-of-memory"),
        ("Error: could not set the dynamic shared memory size", "shared-memory-limit"),
        ("gcc: fatal error: cannot execute 'cc1plus'", "compiler-missing"),
        ("RuntimeError: \"scan_cuda\" not implemented for 'BFloat16'", "library-version-conflict"),
        ("RuntimeError: \"scan_cpu\" not implemented for 'BFloat16'", None),
    ],
)
def test_the_kind(message, kind):
    assert (first(message) or [None])[0] == kind
