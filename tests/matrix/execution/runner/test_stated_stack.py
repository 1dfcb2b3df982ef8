"""`gpumatrix run --packages`."""

import pytest

from gpumatrix._base.config import load_config
from gpumatrix._cli.run_packages import stated_stack


def test_it_needs_no_config_and_replaces_the_versions_of_a_configured_stack(project):
    for version in "12":
        project.wheel("lib", version)
    assert project.command("run", "--packages", "lib==1", "--dry-run") == 0
    assert "lib 1" in project.output and "job: custom" in project.output
    project.configure('[stacks.old]\npackages = ["lib==1"]\nas_of = 2001-01-01\npython = "3.9"')
    assert project.command("run", "--stack", "old", "--packages", "lib==2", "--dry-run") == 0
    assert "lib 2" in project.output and "job: old" in project.output


def test_it_keeps_a_source_build_s_variables_and_takes_torch_s_label_for_its_build(project):
    stack = stated_stack(
        ["torch==2.11.0+cu130", "llama-cpp-python==0.3.1"], "3.12", ["llama-cpp"], load_config()
    )
    assert stack.packages == ("torch==2.11.0", "llama-cpp-python==0.3.1")
    assert (stack.torch_build, stack.python, stack.when) == ("cu130", "3.12", "always")
    assert "GGML_CUDA=ON" in stack.gpu_env["CMAKE_ARGS"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--python 3.12", "--python needs --packages"),
        ("--packages lib --here", "cannot go with --packages"),
        ("--packages lib --stack a --stack b", "only once"),
        ("--packages lib --python 2.7", 'from "3.9" up'),
        ("--packages lib=1", "is not a requirement"),
    ],
)
def test_bad_usage_is_named(project, words, complaint):
    assert project.command("run", *words.split()) == 2
    assert complaint in project.output
