"""Has nvcc build a source for the card that it finds, and runs the result. Argument: the source's name."""

import subprocess
import sys
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    source, program = Path(__file__).with_name(sys.argv[1]), Path(folder, "program")
    subprocess.run(["nvcc", "-arch=native", source, "-o", program], check=True)
    subprocess.run([program], check=True)
