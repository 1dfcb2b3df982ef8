import sys

import pytest

from pytest_gpumatrix._core import ProgramError, ProgramTimeout, run_program


def python(code, seconds=60):
    return run_program([sys.executable, "-I", "-S", "-c", code], seconds=seconds)


def test_any_output_is_text_and_no_input_is_waited_for():
    done = python(r"import os; os.write(1, os.read(0, 1) + b'a\xff'); os.write(2, b'b'); os._exit(3)")
    assert (done.returncode, done.stdout, done.stderr) == (3, "a\ufffd", "b")


def test_a_program_past_its_limit_is_given_up():
    with pytest.raises(ProgramTimeout, match=r"gave no answer in 0\.05 s"):
        python("import time; time.sleep(600)", seconds=0.05)


def test_a_missing_program_is_an_error_in_words(tmp_path):
    with pytest.raises(ProgramError, match="cannot be run: "):
        run_program([tmp_path / "missing"], seconds=60)
