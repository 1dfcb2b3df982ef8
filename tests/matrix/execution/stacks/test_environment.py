import os
import socket
import tarfile
import time
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

from gpumatrix._execution.stacks.environment import prepare
from gpumatrix._execution.stacks.pythons import current_interpreter
from gpumatrix._execution.stacks.setbacks import StackError, failure
from gpumatrix._execution.stacks.workspace import Workspace
from tests.support.projects import evaluate, machine, write_source, write_wheel


def test_it_is_rebuilt_when_and_only_when_its_identity_changes(project):
    project.wheel("lib", "1.0", requires=["helper"])
    project.wheel("helper", "1.0")
    project.configure('[stacks.a]\npackages = ["lib"]')
    first = project.prepare().interpreter.prefix

    project.wheel("helper", "2.0")
    project.configure(
        '[stacks.renamed]\npackages = ["lib==1.0"]\nenv = { OMP_NUM_THREADS = "1" }\nnote = "x"'
    )
    assert project.prepare().interpreter.prefix == first

    project.wheel("lib", "2.0")
    project.configure('[stacks.a]\npackages = ["lib"]')
    assert evaluate(project.prepare(), "use('lib').VERSION") == "2.0"


def test_environments_share_files_and_bytecode(project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("UV_LINK_MODE", "hardlink")  # a copy-on-write clone would not show as the same file
    project.wheel("big", "1.0")
    for version in ("1", "2"):
        project.wheel("small", version)
    project.configure('[stacks.s]\npackages = ["big"]\nvary = { small = ["1", "2"] }')
    inodes = "[use('os').stat(f).st_ino for f in (use('big').__file__, use('big').__spec__.cached)]"
    assert evaluate(project.prepare("s-1"), inodes) == evaluate(project.prepare("s-2"), inodes)


def test_our_own_packages_and_pythonpath_stay_outside(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project.write("extra/leak.py", "").parent))
    project.wheel("lib", "1.0")
    project.configure('[stacks.a]\npackages = ["lib"]')
    found = "[use('importlib.util').find_spec(name) for name in ('leak', 'pytest')]"
    assert evaluate(project.prepare(), found) == "[None, None]"


def test_pip_s_indexes_and_constraints_are_honoured(project, monkeypatch, tmp_path):
    for index, version in (("main", "1.0"), ("main", "3.0"), ("extra", "2.0")):
        wheel = write_wheel(tmp_path / index / "lib", "lib", version)
        with (wheel.parent / "index.html").open("a") as page:
            page.write(f'<a href="{wheel.name}">{wheel.name}</a>')
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "main").as_uri())
    monkeypatch.setenv(
        "PIP_EXTRA_INDEX_URL", f"{(tmp_path / 'extra').as_uri()} {(tmp_path / 'gone').as_uri()}"
    )
    monkeypatch.setenv("PIP_CONSTRAINT", project.write("limits.txt", "lib<3").name)
    project.configure('[stacks.a]\npackages = ["lib"]')
    assert project.plan().versions == {"lib": "2.0"}


@pytest.mark.parametrize(
    ("stack", "blame", "reason"),
    [
        ('packages = ["lib==3"]', "machine", "pip's constraints in .*limits.txt .*lib<3"),
        ('packages = ["lib==3"]\ninherit = true', "machine", "pip's constraints in .*limits.txt"),
        ('packages = ["lib==4"]', "stack", "do not resolve"),
    ],
)
def test_a_stack_is_not_blamed_for_pip_s_constraints(project, monkeypatch, stack, blame, reason):
    project.wheel("lib", "3")
    monkeypatch.setenv("PIP_CONSTRAINT", project.write("limits.txt", "lib<3").name)
    project.configure(f"[stacks.a]\n{stack}")
    with pytest.raises(StackError, match=reason) as raised:
        project.plan()
    assert raised.value.setback.blame == blame


def test_as_of_takes_the_versions_of_that_day_and_no_undated_file(project, monkeypatch, tmp_path):
    links = []
    for version, day in (("1.0", "2023-07-20"), ("2.0", "2023-07-21")):
        wheel = write_wheel(tmp_path / "index" / "lib", "lib", version)
        links.append(f'<a href="{wheel.name}" data-upload-time="{day}T12:00:00Z">{wheel.name}</a>')
    (tmp_path / "index" / "lib" / "index.html").write_text("\n".join(links))
    project.wheel("lib", "3.0")
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "index").as_uri())
    project.configure('[stacks.a]\npackages = ["lib"]\nas_of = 2023-07-20')
    assert project.plan().versions == {"lib": "1.0"}


def test_an_unreachable_index_is_the_machine_s_fault_and_spares_a_built_stack(project, monkeypatch):
    project.wheel("lib", "1.0")
    project.configure('[stacks.old]\npackages = ["lib"]\n[stacks.new]\npackages = ["other"]')
    built = project.prepare("old").interpreter.prefix
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.delenv("PIP_NO_INDEX")
        monkeypatch.setenv("PIP_INDEX_URL", f"http://me:hunter22@127.0.0.1:{closed.getsockname()[1]}/simple")
        assert project.prepare("old").interpreter.prefix == built
        with pytest.raises(StackError, match="index cannot be reached") as raised:
            project.plan("new")
    assert raised.value.setback.blame == "machine"
    assert "hunter22" not in repr(raised.value.setback)


@pytest.mark.parametrize(
    ("packages", "blame", "reason"),
    [
        ('"lib", "old==2"', "stack", "do not resolve"),
        ('"lonely"', "machine", "the wheelhouse lacks .* unpacked"),
    ],
)
def test_blame_in_a_wheelhouse(project, packages, blame, reason):
    project.wheel("lib", "1.0", requires=["old==1"])
    project.wheel("old", "1")
    project.wheel("old", "2")
    project.wheel("lonely", "1", requires=["unpacked"])
    project.configure(f"[stacks.a]\npackages = [{packages}]")
    with pytest.raises(StackError, match=reason) as raised:
        project.plan(wheelhouse=project.wheels)
    assert raised.value.setback.blame == blame


@pytest.mark.parametrize(
    ("output", "blame"),
    [
        ("error: Failed to install: No space left on device (os error 28)", "machine"),
        ("CMake Error: CUDA Toolkit not found", "machine"),
        ("/bin/sh: 1: cmake: not found", "machine"),
        ("Failed to download and build `x`\nx.c:3: error: unknown type name", "stack"),
        ("ImportError: cannot import name 'Cache' from 'transformers'", "stack"),
    ],
)
def test_who_is_blamed_for_a_failure(output, blame):
    assert failure("it failed", output).setback.blame == blame


def test_a_missing_python_is_the_machine_s_fault(project):
    project.wheel("lib", "1.0")
    project.configure('[stacks.a]\npython = "3.99"\npackages = ["lib"]')
    with pytest.raises(StackError, match=r"Python 3\.99") as raised:
        project.prepare()
    assert raised.value.setback.blame == "machine"


def test_an_sdist_is_compiled_again_for_other_build_variables(project, tmp_path):
    with tarfile.open(project.wheels / "native-1.0.tar.gz", "w:gz") as sdist:
        sdist.add(write_source(tmp_path / "source", "native"), "native-1.0")
    project.configure(
        '[stacks.a]\npackages = ["native"]\nenv.CMAKE_ARGS = "cpu"\ngpu_env.CMAKE_ARGS = "cuda"'
    )
    flags = "open(use('native').__path__[0] + '/flags.txt').read()"
    assert evaluate(project.prepare(), flags) == "cpu"
    assert evaluate(project.prepare(on=machine("6.1")), flags) == "cuda"


class TestInherit:
    def test_only_what_differs_is_installed(self, project):
        project.wheel("lib", "1.0", requires=["pytest", "iniconfig==0.0.1"])
        project.wheel("iniconfig", "0.0.1")
        project.wheel("pytest", "99")
        project.configure('[stacks.a]\ninherit = true\npackages = ["lib"]')
        assert project.plan().resolution.pins == {"lib": "1.0", "iniconfig": "0.0.1"}
        seen = "use('iniconfig').VERSION, use('importlib.metadata').version('pytest')"
        assert evaluate(project.prepare(), seen) == f"0.0.1 {metadata.version('pytest')}"

    def test_the_parent_s_torch_is_kept(self, project, parent_torch):
        project.wheel("torch", "3.0")
        project.wheel("lib", "1.0", requires=["torch"])
        project.wheel("lib", "2.0", requires=["torch>=3"])
        project.configure('[stacks.a]\ninherit = true\nvary.lib = ["latest", "2.0"]')
        assert project.plan("a-latest").versions == {"torch": "2.0", "lib": "1.0"}
        with pytest.raises(StackError, match="do not resolve"):
            project.plan("a-2.0")

    def test_the_parent_s_checkout_does_not_stand_for_the_release_of_its_number(
        self, project, tmp_path, parent_torch
    ):
        origin = {"lib-1.0.dist-info/direct_url.json": '{"url": "file:///lib", "dir_info": {}}'}
        zipfile.ZipFile(write_wheel(tmp_path, "lib", "1.0", "VERSION = 'edited'", files=origin)).extractall(
            tmp_path / "parent"
        )
        project.wheel("lib", "1.0")
        project.configure('[stacks.a]\ninherit = true\nvary.lib = ["latest", "1.0"]')
        seen = [evaluate(project.prepare(name), "use('lib').VERSION") for name in ("a-latest", "a-1.0")]
        assert seen == ["edited", "1.0"]

    def test_no_deps_notes_what_is_not_met(self, project, parent_torch):
        project.wheel("lib", "2.0", requires=["torch>=3"])
        project.configure('[stacks.a]\ninherit = true\nno_deps = true\npackages = ["lib"]')
        environment = project.prepare()
        assert "lib requires torch>=3 and has 2.0" in environment.notes[0]
        assert evaluate(environment, "use('torch').VERSION") == "2.0"

    @pytest.fixture
    def parent_torch(self, tmp_path, monkeypatch):
        zipfile.ZipFile(write_wheel(tmp_path, "torch", "2.0")).extractall(tmp_path / "parent")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "parent"), prepend=os.pathsep)
        current_interpreter.cache_clear()
        yield
        current_interpreter.cache_clear()


def test_long_unused_environments_are_pruned_and_records_are_not(project):
    workspace = Workspace.under(project.root)
    old, fresh, record = (workspace.part(part) for part in ("envs/old", "envs/fresh", "records/old"))
    for folder in (old, record):
        os.utime(folder, (time.time() - 20 * 86400,) * 2)
    workspace.prune()
    assert [old.exists(), fresh.exists(), record.exists()] == [False, True, True]


def test_the_plugin_never_comes_from_an_index(project):
    project.wheel("pytest_gpumatrix", "99")
    project.wheel("lib", "1", requires=["pytest-gpumatrix[matrix]>=0.1"])
    project.configure('[stacks.a]\npackages = ["lib", "pytest-gpumatrix"]')
    assert project.plan().resolution.pins == {"lib": "1"}


@pytest.mark.skipif(os.name == "nt", reason="the library path is Linux's")
@pytest.mark.parametrize(("module", "env"), [("cuda_setup", ""), ("cuda_setup", "/mine"), ("backends", "")])
def test_an_old_bitsandbytes_finds_the_stack_s_own_runtime_and_no_other(project, monkeypatch, module, env):
    toolkit = project.write("toolkit/libcudart.so", "the box's").parent
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{toolkit}:/driver")
    project.wheel("bitsandbytes", "0.39.0", files={f"bitsandbytes/{module}/main.py": ""})
    project.wheel("runtime", "11.7", files={"nvidia/cuda_runtime/lib/libcudart.so.11.0": "the stack's"})
    own = f'env = {{ LD_LIBRARY_PATH = "{env}" }}' if env else ""
    project.configure(f'[stacks.a]\npackages = ["bitsandbytes", "runtime"]\n{own}')

    path = project.prepare().environ()["LD_LIBRARY_PATH"]

    if env or module == "backends":
        assert path == (env or f"{toolkit}:/driver")
    else:
        first, *others = path.split(":")
        assert (Path(first, "libcudart.so").read_text(encoding="utf-8"), others) == (
            "the stack's",
            ["/driver"],
        )


def test_a_version_that_leaves_the_index_after_it_was_resolved_is_no_fault_of_the_stack(project):
    project.wheel("lib", "1")
    newest = project.wheel("lib", "2")
    project.configure('[stacks.a]\npackages = ["lib"]')
    plan = project.plan()
    newest.unlink()
    with pytest.raises(StackError) as raised:
        prepare(plan, Workspace.under(project.root), print)
    assert raised.value.setback.blame == "machine"
