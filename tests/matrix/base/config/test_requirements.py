import textwrap

import pytest
from packaging.requirements import Requirement

from gpumatrix._base import UserError
from gpumatrix._base.config import Tie, read_wanted
from gpumatrix._base.config.poetry import poetry_specifier

CU126 = "https://download.pytorch.org/whl/cu126"


@pytest.fixture
def read(tmp_path):
    def read(name, text, *extras):
        (tmp_path / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return read_wanted(tmp_path / name, extras)

    return read


def on(platform, wanted):
    """The requirements that hold there, without their markers."""
    machine = {"sys_platform": platform, "platform_machine": "x86_64", "python_full_version": "3.11.9"}
    needs = (
        need for need in map(Requirement, wanted.lines) if not need.marker or need.marker.evaluate(machine)
    )
    return sorted(f"{need.name}{need.specifier}" for need in needs)


def test_a_requirements_file(read, tmp_path):
    (tmp_path / "base.txt").write_text("base>=1")
    wanted = read(
        "requirements.txt",
        f"""
        -i {CU126}  # builds
        -f ./wheels
        --pre
        -r base.txt
        a==1.0 \\
            --hash=sha256:00 \\
            --hash=sha256:11
        https://example.org/b-2.0%2Bcu124-py3-none-win_amd64.whl; sys_platform == "win32"
        -e git+https://example.org/repo.git@v1#egg=c ; sys_platform == "linux"
        """,
    )
    assert (wanted.indexes, wanted.options) == ((CU126,), ("--pre",))
    assert wanted.find_links == ((tmp_path / "wheels").as_uri(),)
    assert [file.hash for file in wanted.files] == ["sha256:00", "sha256:11"]
    assert (on("linux", wanted), on("win32", wanted)) == (["a==1.0", "base>=1"], ["a==1.0", "b", "base>=1"])
    assert [(each.name, each.marker) for each in wanted.checkouts] == [("c", 'sys_platform == "linux"')]


def test_a_pyproject_with_extras_and_uv_s_sources(read):
    text = f"""
        [project]
        name = "app"
        requires-python = ">=3.12"
        dependencies = ["torch>=2", "triton; sys_platform == 'linux'"]
        optional-dependencies = {{ fast = ["xformers"], all = ["app[fast]"] }}
        [tool.uv.sources]
        torch = [{{ index = "cuda", marker = "sys_platform == 'win32'" }}]
        [[tool.uv.index]]
        name = "cuda"
        url = "{CU126}"
        explicit = true
    """
    wanted = read("pyproject.toml", text)
    assert (on("win32", wanted), wanted.python, wanted.options) == (["torch>=2"], ">=3.12", ())
    assert wanted.ties == (Tie("torch", CU126, "sys_platform == 'win32'"),)
    assert on("linux", read("pyproject.toml", text, "all")) == ["torch>=2", "triton", "xformers"]


def test_poetry_s_own_table(read):
    text = """
        [tool.poetry.dependencies]
        python = "^3.10"
        torch = "2.8.0"
        triton = { version = "^3.4", platform = "linux" }
        vllm = { version = "*", optional = true }
    """
    wanted = read("pyproject.toml", text)
    assert (on("linux", wanted), on("win32", wanted)) == (
        ["torch==2.8.0", "triton<4,>=3.4"],
        ["torch==2.8.0"],
    )


@pytest.mark.parametrize(
    ("constraint", "specifier"),
    [
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        (">= 1, <2", ">=1,<2"),
        ("1.*", "==1.*"),
        ("*", ""),
    ],
)
def test_poetry_s_constraints(constraint, specifier):
    assert poetry_specifier(constraint) == specifier


def test_a_uv_lock_gives_each_platform_its_own_packages(read):
    pypi, own = 'source = { registry = "https://pypi.org/simple" }', f'source = {{ registry = "{CU126}" }}'
    text = f"""
        version = 1
        requires-python = ">=3.10"
        [[package]]
        name = "app"
        version = "1"
        source = {{ virtual = "." }}
        dependencies = [
            {{ name = "torch", version = "2.8.0", {pypi}, marker = "sys_platform != 'win32'" }},
            {{ name = "torch", version = "2.8.0+cu126", {own}, marker = "sys_platform == 'win32'" }},
        ]
        optional-dependencies = {{ fast = [{{ name = "xformers" }}] }}
        dev-dependencies = {{ dev = [{{ name = "pytest" }}], docs = [{{ name = "sphinx" }}] }}
    """
    others = ((name, "1", pypi, "") for name in ("triton", "xformers", "pytest", "sphinx"))
    torches = ("torch", "2.8.0", pypi, '{ name = "triton" }'), ("torch", "2.8.0+cu126", own, "")
    for name, version, source, needs in (*torches, *others):
        wheel = f'url = "https://files.example/{name}-{version}-py3-none-any.whl", hash = "sha256:{"0" * 64}"'
        text += f'[[package]]\nname = "{name}"\nversion = "{version}"\n{source}\n'
        text += f"dependencies = [{needs}]\nwheels = [{{ {wheel} }}]\n"
    wanted = read("uv.lock", text)
    assert on("linux", wanted) == ["pytest==1", "torch==2.8.0", "triton==1"]
    assert on("win32", wanted) == ["pytest==1", "torch==2.8.0+cu126"]
    assert [(tie.package, tie.url) for tie in wanted.ties] == [("torch", CU126)]
    assert "xformers==1" in on("win32", read("copy.lock", text, "fast"))


def test_a_pylock(read):
    text = """
        lock-version = "1.0"
        extras = ["fast"]
        packages = [
            { name = "torch", version = "2.8.0" },
            { name = "triton", version = "3.4.0", marker = "sys_platform == 'linux'" },
            { name = "xformers", version = "1", marker = "'fast' in extras" },
        ]
    """
    assert on("linux", read("pylock.toml", text)) == ["torch==2.8.0", "triton==3.4.0"]
    assert on("win32", read("pylock.dev.toml", text, "fast")) == ["torch==2.8.0", "xformers==1"]


@pytest.mark.parametrize(
    "packages",
    [
        """{ name = "torch", version = "2", groups = ["main"] },
        { name = "triton", version = "3", groups = ["main"], markers = "sys_platform == 'linux'" },
        { name = "vllm", version = "1", groups = ["main"], optional = true, markers = "extra == 'serve'" },
        { name = "pytest", version = "8", groups = ["dev"] }""",
        """{ name = "torch", version = "2", dependencies.triton.markers = "sys_platform == 'linux'" },
        { name = "triton", version = "3" },
        { name = "vllm", version = "1", optional = true },
        { name = "pytest", version = "8", category = "dev" }""",
    ],
    ids=["poetry 2", "poetry 1"],
)
def test_a_poetry_lock(read, packages):
    text = f'package = [{packages}]\nextras.serve = ["vllm"]\nmetadata.python-versions = "^3.10"'
    wanted = read("poetry.lock", text)
    assert on("linux", wanted) == ["pytest==8", "torch==2", "triton==3"]
    assert on("win32", read("poetry.lock", text, "serve")) == ["pytest==8", "torch==2", "vllm==1"]


@pytest.mark.parametrize(
    "text",
    [
        "a==2 -C key=value",
        "a==2 --no-binary other",
        "a=\\\n=2",
        "-r ${BASE}",
        "--requirem=base.txt",
        "-rbase.txt",
        "--pre -r 'base.txt'",
    ],
)
def test_whatever_pip_accepts_is_read(read, tmp_path, monkeypatch, text):
    monkeypatch.setenv("BASE", "base.txt")
    (tmp_path / "base.txt").write_text("a==2")
    assert read("r.txt", text).lines == ("a==2",)


def test_every_option_of_a_line_and_of_a_constraints_file_counts(read, tmp_path):
    (tmp_path / "c.txt").write_bytes("# Größe\n--pre\na<2".encode("cp1252"))
    wanted = read("r.txt", "--extra-index-url https://b.example -i https://a.example\n-c c.txt\na")
    assert wanted.indexes == ("https://b.example", "https://a.example")
    assert (wanted.lines, wanted.constraints, wanted.options) == (("a",), ("a<2",), ("--pre",))


def test_includes_that_fan_out_are_read_once_each(read, tmp_path):
    for level in range(1, 30):
        (tmp_path / f"{level}.txt").write_text(f"-r {level + 1}.txt\n" * 8)
    (tmp_path / "30.txt").write_text("a")
    assert read("0.txt", "-r 1.txt").lines == ("a",)
    with pytest.raises(UserError, match="includes itself"):
        read("30.txt", "-r 1.txt")


GROUPS = '[project]\nname = "app"\n[dependency-groups]\ndev = ["a"]\ngpu = ["b", { include-group = "dev" }]\n'


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (GROUPS, "a"),
        (f'{GROUPS}[tool.uv]\ndefault-groups = ["gpu"]\ndev-dependencies = ["c"]', "a b c"),
        (f"{GROUPS}[tool.uv]\ndefault-groups = []", ""),
        (f'{GROUPS}[tool.pdm.dev-dependencies]\nlint = ["c"]', "a b c"),
        (f'{GROUPS}[tool.poetry.group]\ngpu.optional = true\nlint.dependencies.c = "*"', "a c"),
    ],
)
def test_the_groups_of_a_plain_install_are_taken(read, text, names):
    assert on("linux", read("pyproject.toml", text)) == names.split()


def test_a_workspace_member_gets_its_root_s_sources(read, tmp_path):
    for name in ("app", "lib"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "pyproject.toml").write_text(f'[project]\nname = "{name}"')
    root = '[tool.uv]\nworkspace.members = ["*"]\nsources = { lib.workspace = true, b.index = "own" }\n'
    (tmp_path / "pyproject.toml").write_text(f'{root}index = [{{ name = "own", url = "{CU126}" }}]')
    wanted = read("app/pyproject.toml", '[project]\nname = "app"\ndependencies = ["lib", "b"]')
    assert ([each.location for each in wanted.checkouts], wanted.ties) == (
        [str(tmp_path / "lib")],
        (Tie("b", CU126),),
    )


def test_a_pdm_lock(read):
    text = """
        metadata = { lock_version = "4.5.0", strategy = ["inherit_metadata"] }
        package = [
            { name = "a", version = "1", files = [{ file = "a-1.tar.gz", hash = "sha256:00" }] },
            { name = "b", version = "2", marker = "sys_platform == 'win32'" },
        ]
    """
    wanted = read("pdm.lock", text)
    assert (on("linux", wanted), wanted.files[0].hash, wanted.is_locked) == (["a==1"], "sha256:00", True)


@pytest.mark.parametrize(
    ("name", "text", "is_whole"),
    [
        ("setup.py", "A = ['a>=1']\nsetup(install_requires=A + ['b'], extras_require={'x': ['c']})", True),
        ("setup.cfg", "[options]\ninstall_requires =\n a>=1\n b\n[options.extras_require]\nx = c", True),
        (
            "setup.py",
            "A = ['a>=1', 'b']\nA.append(d)\nsetup(install_requires=A, extras_require={'x': 'c'})",
            False,
        ),
        ("setup.py", "setup(**settings)", False),
    ],
)
def test_setup_files_are_read_and_what_they_compute_is_named(read, name, text, is_whole):
    wanted = read(name, text, "x")
    assert [each.name for each in wanted.unaccounted] == ([] if is_whole else ["setup.py"])
    assert not is_whole or on("linux", wanted) == ["a>=1", "b", "c"]


def test_a_conda_environment(read):
    text = """
        dependencies:
          - python=3.10
          - pytorch::pytorch=2.1.0=py3.10_cuda11.8_0
          - numpy >=1.20,<2
          - scipy
          - cudatoolkit=11.8
          - pip
          - pip:
            - scipy==1.11.4
    """
    wanted = read("environment.yml", text)
    assert (on("linux", wanted), wanted.python) == (
        ["numpy<2,>=1.20", "scipy==1.11.4", "torch==2.1.0.*"],
        "==3.10.*",
    )
    assert [each.name for each in wanted.unaccounted] == ["torch", "cudatoolkit"]
