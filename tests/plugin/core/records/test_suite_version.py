import shutil
import subprocess

import pytest

from pytest_gpumatrix._core.records import describe_built_in_suite, describe_suite

ALWAYS = [
    *(
        "flat.py",
        "src/pkg/__init__.py",
        "src/pkg/dist/comm.py",
        "csrc/kernel.cu",
        "conftest.py",
        "pytest.ini",
    ),
    *("tests/data/case.json", "tests/data/expected.md", "tests/gpu/test_a.py", "tests/build/table.bin"),
    *("pyproject.toml", "../beside/helper.py"),
]
IF_TRACKED = ["src/pkg/weights.bin", "data/table.bin", "expected.txt", "build/script.py", ".config/limits"]
IF_TRACKED += ["tests/data/expected.log"]
NEVER = [
    *("README.md", "docs/guide.rst", "tests/README.md", "run.log", "gpumatrix.toml", "site/index.html"),
    *("site/support.md", "site/data/stack-1.js", "records/from-a-user.txt", "tests/__pycache__/a.pyc"),
]
STARTS = {
    "pytest.ini": "[pytest]\npythonpath = ../beside",
    "pyproject.toml": "[project]",
    "records/from-a-user.txt": '{"type":"run","format":1}',
}
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="it needs git")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "project"


@pytest.fixture
def edit(root):
    def append(name, text="\n# edited"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with (root / name).open("a", newline="") as file:
            file.write(text)
        return describe_suite(root)

    for name in [*ALWAYS, *IF_TRACKED, *NEVER]:
        append(name, STARTS.get(name, ""))
    return append


def git(root, *words):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a", *words], cwd=root, check=True)


@pytest.mark.parametrize("in_git", [False, pytest.param(True, marks=needs_git)])
def test_which_files_count(edit, root, in_git):
    if in_git:
        git(root, "init", "-q")
        git(root, "add", "-f", ".")
    suite, changed = describe_suite(root), []
    for name in [*ALWAYS, *IF_TRACKED, *NEVER]:
        before, suite = suite, edit(name)
        changed += [name] * (before != suite)
    assert changed == ALWAYS + IF_TRACKED * in_git


@pytest.mark.parametrize("name", ["pytest.ini", "conftest.py", "top.py", "csrc/kernel.cu"])
def test_what_pytest_reaches_above_the_config_counts(tmp_path, root, name):
    for folder in ("project/src", "csrc"):
        (tmp_path / folder).mkdir(parents=True)
    (root / "src/csrc").symlink_to("../../csrc")
    (tmp_path / "pytest.ini").write_text("[pytest]\n" + "pythonpath = .\n" * (name == "top.py"))
    before = describe_suite(root)
    with (tmp_path / name).open("a") as file:
        file.write("# edited")
    assert describe_suite(root) != before


def test_the_selection_and_line_ends_change_nothing(edit, root):
    suite = edit("flat.py", "a = 1\n")
    (root / "flat.py").write_bytes(b"a = 1\r\n")
    assert describe_suite(root, [root / "tests" / "gpu" / "test_a.py"]) == suite
    assert suite.version_of("tests/gpu/test_a.py") == suite.version_of("checks/other.py") == suite.version


def test_environments_and_our_own_part_of_pyproject_do_not_count(edit):
    before = edit("env/pyvenv.cfg")
    assert edit("env/lib/torch.py") == before
    assert (
        edit("pyproject.toml", "\n[tool.gpumatrix]\ntests = ['a']\n[[tool.gpumatrix.rules]]\nmatch = 'a'\n")
        == before
    )


@needs_git
def test_what_git_ignores_does_not_count_and_the_commit_is_kept(edit, root):
    git(root, "init", "-q")
    before = edit(".gitignore", "tests/output/\ngenerated.py")
    assert edit("tests/output/checkpoint.bin") == edit("generated.py") == before
    assert edit("tests/data/case.json") != before
    assert not before.commit
    git(root, "commit", "-q", "--allow-empty", "-m", "start")
    assert len(describe_suite(root).commit) == 12


def test_a_built_in_test_file_is_versioned_with_the_helpers_that_it_can_reach(tmp_path):
    tests = ["test_a.py", "test_b.py", "llama/test_c.py"]
    reach = {"test_a.py": tests[:1], "_helper.py": tests, "cuda/k.cu": tests, "llama/ggml.py": tests[2:]}
    for name in {*tests, *reach}:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for name, expected in reach.items():
        before = describe_built_in_suite(tmp_path)
        (tmp_path / name).write_text("# edited")
        after = describe_built_in_suite(tmp_path)
        assert [test for test in tests if before.version_of(test) != after.version_of(test)] == expected
