import subprocess
import sys

import pytest

from gpumatrix._execution.stacks.setbacks import StackError
from tests.support.projects import evaluate, machine, write_source


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()


def commit(folder, value):
    write_source(folder, "lib", f"VALUE = {value}")
    git(folder, "init", "--quiet")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "-m", "change")
    return git(folder, "rev-parse", "HEAD")


def test_an_edit_gives_a_new_build_and_identity_and_a_log_does_not(project):
    source = write_source(project.root / "lib", "lib", "VALUE = 1")
    project.configure('[stacks.a]\npackages = ["./lib"]')
    before = sorted(source.rglob("*"))
    first = project.prepare()
    assert sorted(source.rglob("*")) == before

    (source / "run.log").write_text("output")
    assert project.prepare() == first

    (source / "lib" / "__init__.py").write_text("VALUE = 2")
    second = project.prepare()
    assert evaluate(second, "use('lib').VALUE") == "2"
    assert second.stack().identity != first.stack().identity


def test_in_a_work_tree_ignored_files_stay_out_except_native_libraries(project):
    commit(source := project.root / "lib", 1)
    project.write("lib/.gitignore", "*.so\n*.bin")
    project.write("lib/lib/kernels.so", "")
    project.write("lib/lib/weights.bin", "")
    project.configure('[stacks.a]\npackages = ["./lib"]')
    (snapshot,) = project.plan().snapshots
    assert sorted(file.name for file in (snapshot.root / "lib").iterdir()) == ["__init__.py", "kernels.so"]
    assert git(snapshot.root, "rev-parse", "HEAD") == git(source, "rev-parse", "HEAD")


def test_a_git_package_follows_its_revision(project, tmp_path):
    first = commit(repository := tmp_path / "repository", 1)
    url = f"git+{repository.as_uri()}"
    project.configure(f'[stacks.s]\nvary.lib = ["{url}", "{url}@{first[:8]}", "{url}@nowhere"]')
    assert project.prepare("s-repository").stack().packages["lib"].source == f"git:{first}"

    second = commit(repository, 2)
    assert project.plan("s-repository").versions == {"lib": f"git:{second}"}
    assert evaluate(project.prepare(f"s-{first[:8]}"), "use('lib').VALUE") == "1"
    with pytest.raises(StackError, match="nowhere cannot be fetched"):
        project.plan("s-nowhere")


def test_build_runs_in_a_copy_with_the_stack_s_packages(project):
    source = write_source(project.root / "lib", "lib")
    script = (
        "import os, tool; open('lib/built.py', 'w').write(f'BY = {tool.VERSION, os.environ[\"CUDAARCHS\"]}')"
    )
    project.write("lib/generate.py", script)
    project.wheel("tool", "7")
    project.configure('[stacks.a]\npackages = ["./lib", "tool"]\nbuild = "python generate.py"')
    assert evaluate(project.prepare(on=machine("8.6", "6.1")), "use('lib.built').BY") == "('7', '61;86')"
    assert not (source / "lib" / "built.py").exists()


def test_a_failed_build_leaves_no_environment(project):
    write_source(project.root / "lib", "lib")
    project.write("lib/generate.py", "raise SystemExit('error: bad kernel')")
    project.configure('[stacks.a]\npackages = ["./lib"]\nbuild = "python generate.py"')
    with pytest.raises(StackError, match="bad kernel"):
        project.prepare()
    assert not list((project.root / ".gpumatrix" / "envs").iterdir())


def test_a_checkout_borrows_native_libraries_and_says_so(project):
    library = "k.dll" if sys.platform == "win32" else "libk.so"
    write_source(project.root / "lib", "lib", "FIXED = True")
    project.wheel("lib", "0.9", files={f"lib/{library}": "native"})
    project.configure(
        '[stacks.plain]\npackages = ["./lib"]\n[stacks.fix]\npackages = ["./lib"]\nborrow = "lib==0.9"'
    )
    fix = project.prepare("fix")
    assert (
        evaluate(fix, f"use('lib').FIXED, open(use('lib').__path__[0] + '/{library}').read()")
        == "True native"
    )
    assert fix.notes == ("The native libraries of lib are borrowed from lib==0.9.",)
    assert fix.stack().identity != project.prepare("plain").stack().identity


def test_the_project_stands_in_for_its_own_name_unless_a_release_is_asked_for(project):
    write_source(project.root, "lib")
    project.wheel("lib", "5")
    project.configure('tests = ["lib"]\n[stacks.s]\nvary.lib = ["latest", "5"]')
    assert project.plan("s-latest").versions["lib"].startswith("path:")
    assert project.plan("s-5").versions["lib"] == "5"


def test_a_release_of_the_project_gets_the_checkouts_test_extra(project):
    write_source(project.root, "lib")
    with (project.root / "pyproject.toml").open("a") as file:
        file.write('\n[project.optional-dependencies]\ntest = ["helper"]\n')
    project.wheel("lib", "5")
    project.wheel("helper", "1")
    project.configure('tests = ["lib"]\nproject = ".[test]"\n[stacks.a]\npackages = ["lib==5"]')
    assert {"lib": "5", "helper": "1"}.items() <= project.plan().resolution.pins.items()


def test_a_version_from_tags_is_that_of_the_work_tree(project):
    project.configure("project = '.'\n[stacks.a]\npackages = []")
    commit(project.root, 1)

    def described():
        (snapshot,) = project.plan().snapshots
        return git(snapshot.root, "describe", "--tags", "--dirty", "--always")

    described()
    git(project.root, "tag", "v2")
    assert described() == "v2"
    git(project.root, "commit", "--quiet", "--allow-empty", "-m", "more")
    assert described().startswith("v2-1-g")
    project.write("lib/__init__.py", "")
    assert described().endswith("-dirty")


@pytest.mark.parametrize("requires", ["['torch']", "[]"])
def test_an_extension_is_compiled_with_the_stack_s_torch(project, requires, monkeypatch):
    monkeypatch.setattr("gpumatrix._execution.stacks.checkouts.find_distribution", lambda *_: None)
    project.write("lib/setup.py", "import torch")
    for version in ("2.7.1", "2.11.0"):
        project.wheel("torch", version)
    source = write_source(project.root / "lib", "lib")
    for name, old, new in (
        ("backend.py", 'os.environ.get("CMAKE_ARGS", "")', "__import__('torch').VERSION"),
        ("pyproject.toml", "requires = []", f"requires = {requires}"),
        ("backend.py", "import os", "import torch, os"),
    ):
        project.write(f"lib/{name}", (source / name).read_text(encoding="utf-8").replace(old, new))
    project.configure('[stacks.a]\npackages = ["./lib", "torch==2.7.1"]')
    assert evaluate(project.prepare(), "open(use('lib').__path__[0] + '/flags.txt').read()") == "2.7.1"
