"""Loads device code with the driver and runs a kernel of it. Arguments: the file, and the kernel's name."""

import sys

import cupy  # type: ignore[import-not-found]
import numpy

values = cupy.asarray(numpy.arange(32, dtype=numpy.float32))
cupy.RawModule(path=sys.argv[1]).get_function(sys.argv[2])((1,), (32,), (values,))
if values.get().tolist() != list(range(0, 64, 2)):
    raise SystemExit("wrong numbers")
