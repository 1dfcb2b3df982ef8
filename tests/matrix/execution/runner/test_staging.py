"""What is put on a stack's path never hides a package that the stack has."""

import pytest

from gpumatrix._execution.runner.staging import stage_pytest
from gpumatrix._execution.stacks import StackError, Workspace


def staged(project, pin):
    project.wheel(*pin.split("=="))
    project.configure(f'[stacks.a]\npackages = ["{pin}"]')
    folder = stage_pytest(project.prepare().interpreter, Workspace.under(project.root))
    return {info.stem for info in folder.glob("*.dist-info")}


@pytest.mark.parametrize("pin", ["packaging==21.3", "pytest==7.0.1", "pluggy==0.13.1"])
def test_a_pin_that_is_too_old_is_named(project, pin):
    with pytest.raises(StackError, match=f"the stack has {pin.replace('==', ' ')}, and") as raised:
        staged(project, pin)
    assert raised.value.setback.blame == "machine"


def test_an_older_pytest_is_fetched_to_suit_the_stack(project):
    project.wheel("pytest", "7.4.4", requires=["pluggy>=0.12"])
    project.wheel("pytest", "9.0", requires=["pluggy>=1.5"])
    project.wheel("pluggy", "1.6")
    project.wheel("packaging", "24.0")
    assert staged(project, "pluggy==1.0") == {"pytest-7.4.4", "packaging-24.0"}
