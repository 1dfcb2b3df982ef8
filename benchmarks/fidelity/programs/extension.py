"""Has torch build an extension for the card that it finds, and runs the extension's own check."""

import ctypes
import tempfile
from pathlib import Path

from torch.utils.cpp_extension import load

source = Path(__file__).with_name("async_copy.cu")
with tempfile.TemporaryDirectory() as folder:
    load("async_copy", [str(source)], build_directory=folder, is_python_module=False)
    ctypes.CDLL(f"{folder}/async_copy.so").copy_and_check()
