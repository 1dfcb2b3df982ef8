"""An audit judges the files that the project's installer would take, and names what it left out."""

import hashlib
import io
import json
import socket
import subprocess
import sys

import pytest

from gpumatrix._base import find_uv, remembered
from gpumatrix._cli.progress import ProgressLine
from tests.support.binaries import library
from tests.support.projects import write_wheel

APP = '[project]\nname = "app"\nversion = "1"\ndependencies = ["plain"]\n'


@pytest.fixture
def releases(audit, project):
    """kern 1 serves a T4, and kern 2 does not."""
    project.wheel("plain", "1")
    audit.kernels("kern", "1", "sm_75")
    audit.kernels("kern", "2", "sm_80")


def verdicts(audit, *words):
    return {name: each["verdict"] for name, each in audit.packages(*words).items()}


def lock(project):
    subprocess.run(
        [find_uv(), "lock", "-q", "--no-index", "-f", project.wheels], cwd=project.root, check=True
    )


def pylock(wheel, place):
    sha256 = hashlib.sha256(wheel.read_bytes()).hexdigest()
    files = f'wheels = [{{ {place}, hashes.sha256 = "{sha256}" }}]'
    return f'lock-version = "1.0"\n[[packages]]\nname = "kern"\nversion = "1"\n{files}'


class TestLocks:
    def test_a_lock_s_own_file_is_judged_and_not_the_index_s(self, audit, project, releases):
        wheel = write_wheel(project.root / "own", "kern", "1", files={"kern/k.so": library("sm_80")})
        project.write("pylock.toml", pylock(wheel, f'path = "own/{wheel.name}"'))
        assert verdicts(audit, ".") == {"kern": "blocked"}
        assert verdicts(audit, "pylock.toml", "plain") == {"kern": "blocked", "plain": "clear"}
        write_wheel(wheel.parent, "kern", "1")
        assert "SHA-256" in audit.packages(".")["kern"]["why"]

    def test_a_locked_project_gets_a_fix(self, audit, project, releases):
        project.write("pyproject.toml", APP.replace("plain", "kern==2"))
        lock(project)
        assert audit.packages(".")["kern"]["pins"] == {"kern": "1"}

    def test_a_lock_has_the_default_groups_and_is_named_once_it_is_stale(self, audit, project, releases):
        file = project.write("pyproject.toml", f'{APP}[dependency-groups]\ndev = ["kern==1"]')
        lock(project)
        assert verdicts(audit, ".") == {"kern": "clear", "plain": "clear"}
        fresh = file.read_text()
        for old, new in (("kern==1", "kern==2"), ('"plain"', '"plain", "more"'), ('"plain"', '"plain[gpu]"')):
            file.write_text(fresh.replace(old, new))
            assert verdicts(audit, ".")["uv.lock"] == "unknown", new

    @pytest.mark.parametrize(
        ("setting", "is_stale"),
        [
            ('constraint-dependencies = ["kern<2"]', True),
            ('constraint-dependencies = ["kern<3", "other<1"]', False),
            ('override-dependencies = ["kern==1"]', True),
            ('override-dependencies = ["kern==2"]', False),
            ('resolution = "lowest"', True),
            ('exclude-newer = "2020-01-01"', True),
            ('sources.plain.url = "https://files.example/plain-2-py3-none-any.whl"', True),
            ('sources.plain.url = "https://files.example/plain-1-py3-none-any.whl"', False),
        ],
    )
    def test_a_later_setting_makes_a_lock_stale(self, audit, project, releases, setting, is_stale):
        file = project.write("pyproject.toml", APP.replace('"plain"', '"plain", "kern"'))
        lock(project)
        file.write_text(f"{file.read_text()}[tool.uv]\n{setting}")
        assert ("uv.lock" in verdicts(audit, ".")) == is_stale

    @pytest.mark.parametrize("limit", ['requires-python = ">=3.12"', "environments = [\"os_name == 'nt'\"]"])
    def test_a_lock_for_another_platform_is_named(self, audit, project, limit):
        wheel = project.wheel("kern", "1")
        project.write("pylock.toml", f"{limit}\n" + pylock(wheel, f'url = "{wheel.as_uri()}"'))
        assert verdicts(audit, ".") == {"kern": "clear", "pylock.toml": "unknown"}
        assert audit.packages(".", "--python", "3.12", os="windows").keys() == {"kern"}

    def test_two_locks_must_agree(self, audit, project):
        for version in "12":
            wheel = project.wheel("kern", version)
            text = pylock(wheel, f'url = "{wheel.as_uri()}"').replace('n = "1"', f'n = "{version}"')
            project.write(f"pylock.{version}.toml", text)
        audit.text("pylock.1.toml", "pylock.2.toml", "--gpu", "T4")
        assert (audit.status, "cannot be satisfied" in audit.err) == (2, True)

    def test_a_locked_wheel_is_not_judged_where_its_source_is_built(self, audit, project):
        project.wheel("plain", "1")
        audit.sdist("plain", "1", {"k.cu": ""})
        project.write("pyproject.toml", APP)
        lock(project)
        assert verdicts(audit, ".") == {"plain": "clear"}
        project.write("pyproject.toml", f'{APP}[tool.uv]\nno-binary-package = ["plain"]')
        assert verdicts(audit, ".") == {"plain": "unknown"}

    def test_a_file_without_an_allowed_hash_is_not_judged_in_its_place(self, audit, project, releases):
        kern = audit.packages(project.write("r.txt", f"kern==1 --hash=sha256:{'0' * 64}"))["kern"]
        assert (kern["verdict"], "SHA-256" in kern["why"]) == ("unknown", True)


class TestSources:
    def test_uv_takes_the_first_index_and_pip_the_highest_release(self, audit, project, serve_index):
        public, first = serve_index(), serve_index()
        public.speaks_json = first.speaks_json = False
        write_wheel(public.folder, "plain", "2")
        write_wheel(first.folder, "plain", "1")
        project.write("pyproject.toml", f'{APP}[[tool.uv.index]]\nurl = "{first.url}"')
        project.write("r.txt", f"--extra-index-url {first.url}\nplain")
        assert [audit.packages(file)["plain"]["version"] for file in ("pyproject.toml", "r.txt")] == [
            "1",
            "2",
        ]

    def test_the_first_index_may_be_one_of_this_machine_s(self, audit, project, serve_index, monkeypatch):
        public, first = serve_index(), serve_index()
        public.speaks_json = first.speaks_json = False
        write_wheel(public.folder, "plain", "2")
        write_wheel(first.folder, "plain", "1")
        monkeypatch.setenv("UV_INDEX", first.url)
        project.write("pyproject.toml", f"{APP}[tool.uv]\npackage = false")
        assert audit.packages(".")["plain"]["version"] == "1"

    @pytest.mark.parametrize("source", ['index = "own"', 'path = "../index1/kern-1-py3-none-any.whl"'])
    @pytest.mark.parametrize(
        ("mention", "version"),
        [
            ('[tool.uv]\noverride-dependencies = ["kern>=1"]', "1"),
            ('[tool.uv]\nconstraint-dependencies = ["kern>=1"]', "1"),
            ('optional-dependencies.more = ["kern"]', "1"),
            ("", "2"),  # uv passes over the source of a package that the project does not name
        ],
    )
    def test_a_source_holds_for_a_dependency_s_dependency(
        self, audit, project, serve_index, source, mention, version
    ):
        public, own = serve_index(), serve_index()
        public.speaks_json = own.speaks_json = False
        write_wheel(public.folder, "plain", "1", requires=["kern>1" if "override" in mention else "kern"])
        write_wheel(public.folder, "kern", "2")
        write_wheel(own.folder, "kern", "1")
        index = f'[[tool.uv.index]]\nname = "own"\nurl = "{own.url}"\nexplicit = true'
        project.write("pyproject.toml", f"{APP}{mention}\n[tool.uv.sources]\nkern.{source}\n{index}")
        assert audit.packages(".")["kern"]["version"] == version

    def test_poetry_s_own_table_narrows_a_dependency(self, audit, project, releases):
        project.write(
            "pyproject.toml", APP.replace("plain", "kern") + '[tool.poetry.dependencies]\nkern = "<2"'
        )
        assert verdicts(audit, ".") == {"kern": "clear"}

    def test_a_folder_of_wheels_is_looked_for_in_the_working_folder_too(self, audit, project, releases):
        write_wheel(project.root / "own", "plain", "2")
        assert audit.packages(project.write("lists/r.txt", "-f own\nplain"))["plain"]["version"] == "2"
        found = verdicts(audit, project.write("r.txt", "-f gone\nplain"))
        assert found == {"plain": "clear", str(project.root / "gone"): "unknown"}

    def test_a_minor_version_of_python_stands_for_its_newest_patch(self, audit, project, releases):
        project.wheel("outer", "1", requires=['kern; python_full_version >= "3.11.1"'])
        assert verdicts(audit, "outer") == {"kern": "blocked", "outer": "clear"}
        assert verdicts(audit, "outer", "--python", "3.11.0") == {"outer": "clear"}

    def test_this_machine_s_settings_hide_nothing(self, audit, project, releases, monkeypatch):
        project.wheel("outer", "1", requires=["plain"])
        monkeypatch.setenv("UV_CONFIG_FILE", str(project.write("own.toml", "pip.no-deps = true")))
        monkeypatch.setenv("PIP_UPLOADED_PRIOR_TO", "2020-01-01")
        found = verdicts(audit, "outer")
        assert found == {"outer": "clear", "plain": "clear", "--uploaded-prior-to": "unknown"}

    def test_a_package_that_uv_is_set_to_leave_out_is_not_overlooked(
        self, audit, project, releases, monkeypatch
    ):
        project.wheel("outer", "1", requires=["kern"])
        monkeypatch.setenv("UV_CONFIG_FILE", str(project.write("own.toml", 'pip.no-emit-package = ["kern"]')))
        found = audit.packages("outer")["(requirements)"]
        assert (found["verdict"], "no-emit-package hides kern" in found["why"]) == ("unknown", True)

    def test_an_index_that_refuses_is_named(self, audit, project, releases, index):
        index.login = "me:secret"
        found = verdicts(audit, project.write("r.txt", f"-f {project.wheels}\nplain"))
        assert found == {"plain": "clear", index.url: "unknown"}

    def test_a_wheel_whose_server_is_silent_is_unknown_and_the_rest_resolves(self, audit, releases):
        with socket.socket() as port:
            port.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{port.getsockname()[1]}/far-1-py3-none-any.whl"
            assert verdicts(audit, "plain", url) == {"far": "unknown", "plain": "clear"}

    @pytest.mark.parametrize("version", ["1", "1" + ".0" * 100], ids=["short", "long"])
    def test_a_listed_file_that_is_gone_is_no_conflict(self, audit, index, monkeypatch, version):
        monkeypatch.setenv("COLUMNS", "40")
        write_wheel(index.folder, "plain", version)
        index.speaks_json, index.gone = False, "plain"
        assert verdicts(audit, "plain") == {"(requirements)": "unknown"}

    def test_a_wheel_of_one_s_own_keeps_its_dependencies_beside_the_catalogue(
        self, audit, project, releases, monkeypatch
    ):
        project.wheel("torch", "2.8.0+cu126", requires=["plain"], tag="py3-none-win_amd64")
        with socket.socket() as port:
            port.bind(("127.0.0.1", 0))
            monkeypatch.setenv("GPUMATRIX_TORCH_INDEX", silent := f"http://127.0.0.1:{port.getsockname()[1]}")
            file = project.write("r.txt", f"-f {silent}/torch_stable.html\ntorch==2.8.0+cu126")
            assert audit.packages(file, os="windows").keys() == {"torch", "plain"}

    def test_a_conflict_with_a_build_from_the_catalogue_is_a_conflict(self, audit, project, monkeypatch):
        project.wheel("outer", "1", requires=["torch==2.7.1"])
        with socket.socket() as port:
            port.bind(("127.0.0.1", 0))
            monkeypatch.setenv("GPUMATRIX_TORCH_INDEX", f"http://127.0.0.1:{port.getsockname()[1]}")
            monkeypatch.delenv("PIP_NO_INDEX")
            monkeypatch.setenv("PIP_INDEX_URL", project.root.as_uri())
            audit.text("outer", "torch==2.8.0+cu126", "--gpu", "T4", "--python", "3.11")
        assert (audit.status, "cannot be satisfied" in audit.err) == (2, True)

    def test_what_uv_is_told_to_exclude_is_not_judged(self, audit, project, releases):
        project.wheel("outer", "1", requires=["kern==2"])
        project.write("pyproject.toml", f'{APP}[tool.uv]\nexclude-dependencies = ["Kern"]')
        assert verdicts(audit, "pyproject.toml", "outer") == {"outer": "clear", "plain": "clear"}

    def test_a_cut_wheel_is_named_and_no_index_is_blamed(self, audit, project):
        wheel = project.wheel("cut", "1", "#" * 5000)
        wheel.write_bytes(wheel.read_bytes()[:3000])
        audit.text("cut", "--gpu", "T4")
        assert (audit.status, "`cut==1`" in audit.err, "index" in audit.err) == (2, True, False)

    def test_a_dependency_that_a_system_lacks_is_the_one_that_is_blocked(self, audit, project):
        project.wheel("outer", "1", requires=["inner"])
        project.wheel("inner", "1", tag="py3-none-win_amd64")
        assert verdicts(audit, "outer") == {"inner": "blocked", "outer": "clear"}

    def test_a_wheel_for_this_system_may_lie_in_another_source(self, audit, project, index):
        project.wheel("inner", "1", tag="py3-none-win_amd64")
        wheel = write_wheel(project.root / "first" / "split", "split", "1", tag="py3-none-win_amd64")
        project.write("first/split/index.html", f'<a href="{wheel.name}">file</a>')
        write_wheel(index.folder, "split", "1", tag="py3-none-manylinux_2_28_x86_64")
        index.speaks_json = False
        file = project.write(
            "r.txt",
            f"-f {project.wheels}\n--extra-index-url {(project.root / 'first').as_uri()}\ninner\nsplit",
        )
        assert verdicts(audit, file) == {"inner": "blocked", "split": "clear"}

    def test_a_source_that_is_built_again_is_read_again(self, audit, releases):
        for need, verdict in (("kern==1", "clear"), ("kern==1", "clear"), ("kern==2", "blocked")):
            audit.sdist("old", "1", {"setup.py": f"setup(install_requires=[{need!r}])"})
            assert verdicts(audit, "old") == {"kern": verdict, "old": "clear"}

    @pytest.mark.parametrize("metadata", [None, "", "Name: old", "Name: Old\nVersion: 1.00"])
    def test_a_source_is_known_by_its_file_s_name(self, audit, releases, metadata):
        for needs, found in (
            ("['kern']", {"kern": "blocked", "old": "clear"}),
            ("read()", {"old": "unknown"}),
        ):
            audit.sdist("old", "1.0", {"PKG-INFO": metadata, "setup.py": f"setup(install_requires={needs})"})
            assert verdicts(audit, "old") == found

    def test_a_source_whose_metadata_lacks_its_extras_is_unknown(self, audit, releases):
        audit.sdist("old", "1", {"setup.py": "setup(install_requires=[], extras_require={'gpu': ['kern']})"})
        assert verdicts(audit, "old[gpu]") == {"old": "unknown"}

    def test_a_build_backend_inside_a_source_never_runs(self, audit, tmp_path):
        system = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]'
        audit.sdist(
            "bold", "1", {"pyproject.toml": system, "own.py": f"open({str(tmp_path / 'ran')!r}, 'w')"}
        )
        assert verdicts(audit, "bold") == {"bold": "unknown"}
        assert not (tmp_path / "ran").exists()


class TestFolders:
    def test_each_goes_by_its_declared_name(self, audit, project, releases):
        for name in ("one", "two"):
            project.write(f"{name}/kern/pyproject.toml", APP.replace("app", name))
        found = verdicts(audit, project.write("r.txt", "./one/kern\n./two/kern\nkern"))
        assert found == {"kern": "blocked", "one": "clear", "plain": "clear", "two": "clear"}

    @pytest.mark.parametrize(
        "setting", ['exclude-dependencies = ["kern"]', 'override-dependencies = ["kern==1"]']
    )
    def test_its_settings_for_uv_do_not_hold_for_others(self, audit, project, releases, setting):
        project.write("app/pyproject.toml", f"{APP}[tool.uv]\n{setting}")
        assert verdicts(audit, project.write("r.txt", "./app\nkern"))["kern"] == "blocked"

    def test_another_line_may_ask_for_its_extra(self, audit, project, releases):
        project.write("app/pyproject.toml", f'{APP}optional-dependencies.gpu = ["kern"]')
        assert verdicts(audit, project.write("r.txt", "./app\napp[gpu]"))["kern"] == "blocked"

    @pytest.mark.parametrize("version", ['version = "1"', 'dynamic = ["version"]'])
    @pytest.mark.parametrize(
        ("line", "need", "kern"),
        [
            ("outer", "App[GPU]>=1", "blocked"),
            ("outer", "app[gpu]; extra == 'all'", None),
            ("outer[all]", "app[gpu]; extra == 'all'", "blocked"),
            ("outer", "app[gpu]; os_name == 'nt'", None),
            ("outer", "app[more]", "blocked"),
            ("app[gpu]==1; os_name == 'nt'", "app", None),
        ],
    )
    def test_it_brings_the_extras_that_the_install_asks_of_it(
        self, audit, project, releases, version, line, need, kern
    ):
        extras = '[project.optional-dependencies]\ngpu = ["kern"]\nmore = ["inner"]'
        project.write("app/pyproject.toml", APP.replace('version = "1"', version) + extras)
        project.wheel("outer", "1", requires=[need])
        project.wheel("inner", "1", requires=["app[gpu]"])
        found = verdicts(audit, project.write("r.txt", f"./app\n{line}"))
        assert (found["app"], found.get("kern")) == ("clear", kern)

    def test_a_catalogued_wheel_or_a_later_folder_may_ask_for_its_extra(self, audit, project, releases):
        project.write("app/pyproject.toml", f'{APP}optional-dependencies.gpu = ["kern"]')
        project.write("later/pyproject.toml", APP.replace("app", "later").replace("plain", "app[gpu]==1"))
        audit.catalogued("torch", "2.8.0", ["app[gpu]"])
        for line in ("torch", "./later"):
            assert verdicts(audit, project.write("r.txt", f"./app\n{line}"))["kern"] == "blocked"

    def test_it_is_unknown_where_a_wheel_refuses_its_version(self, audit, project, releases):
        project.write("app/pyproject.toml", APP)
        project.wheel("outer", "1")
        project.wheel("outer", "2", requires=["app>=2"])
        assert verdicts(audit, project.write("r.txt", "./app\nouter"))["app"] == "unknown"

    def test_the_file_that_its_setup_py_reads_is_judged(self, audit, project, releases):
        project.write("app/setup.py", "setup(name='app', install_requires=read('requirements.txt'))")
        project.write("app/requirements.txt", "kern")
        assert verdicts(audit, project.write("r.txt", "./app")) == {"app": "unknown", "kern": "blocked"}

    def test_it_may_be_named_from_the_working_folder(self, audit, project, releases):
        project.write("pyproject.toml", f'{APP}optional-dependencies.gpu = ["kern"]')
        for asked in (".[gpu]", project.write("requirements/dev.txt", "-e .[gpu]")):
            assert verdicts(audit, asked) == {"app": "clear", "kern": "blocked", "plain": "clear"}

    def test_a_path_that_pip_would_read_as_another_package_is_a_doubt(self, audit, project, releases):
        project.write("sub/pyproject.toml", '[project]\nname = "sub"\nversion = "1"')
        file = project.write("sub/r.txt", "-e .")
        assert verdicts(audit, file) == {"sub": "clear"}
        project.write("pyproject.toml", APP)
        assert verdicts(audit, file) == {"sub": "clear", ".": "unknown"}

    def test_a_pyproject_toml_for_tools_alone_does_not_stand_for_it(self, audit, project, releases):
        project.write("pyproject.toml", "tool.black.line-length = 99")
        project.write("environment.yml", "dependencies: [pip: [kern]]")
        assert verdicts(audit, ".") == {"kern": "blocked"}

    @pytest.mark.parametrize(
        ("more", "extras"),
        [
            ('[tool.setuptools.dynamic]\noptional-dependencies.gpu.file = ["gpu.in"]', {}),
            ("", {"gpu": ["kern"]}),
            ("", {"gpu": [], "gpu:os_name == 'posix'": ["kern"], "gpu:os_name == 'nt'": ["gone"]}),
        ],
    )
    def test_its_extras_may_be_dynamic(self, audit, project, releases, more, extras):
        project.write("pyproject.toml", f'{APP}dynamic = ["optional-dependencies"]\n{more}')
        project.write("setup.py", f"setup(extras_require={extras})")
        project.write("gpu.in", "# a comment\n\nkern\nfar @ git+https://git.example/far")
        found = verdicts(audit, ".", "--extra", "gpu")
        assert found == {"kern": "blocked", "plain": "clear"} | ({"far": "unknown"} if more else {})

    def test_a_workspace_without_its_lock_is_named(self, audit, project, releases):
        project.write("member/pyproject.toml", APP)
        project.write(
            "pyproject.toml", 'dependency-groups.dev = ["plain"]\ntool.uv.workspace.members = ["member"]'
        )
        for folder in (".", "member"):
            assert verdicts(audit, folder) == {"plain": "clear", "workspace": "unknown"}
        lock(project)
        assert verdicts(audit, ".") == {"plain": "clear"}


@pytest.mark.parametrize(
    ("name", "text", "words", "left"),
    [
        ("r.txt", "plain", ["--extra", "gpu"], "extra gpu"),
        ("r.txt", "--only-final :all:\nplain", [], "--only-final"),
        ("pyproject.toml", f'{APP}[tool.uv]\ntorch-backend = "cu126"', [], "torch-backend"),
        ("pyproject.toml", f'{APP}[tool.uv]\nupgrade-package = ["plain<1"]', [], "upgrade-package"),
        (
            "pyproject.toml",
            f'{APP}[[tool.uv.index]]\nurl = "."\nexclude-newer = "1 day"',
            [],
            "exclude-newer",
        ),
        ("setup.py", "setup(install_requires=read('requirements.txt'))", [], "setup.py"),
        ("environment.yml", "dependencies: [cudatoolkit=11.8, pip: [plain]]", [], "cudatoolkit"),
    ],
)
def test_what_was_not_used_is_unknown_by_name(audit, project, releases, name, text, words, left):
    project.write("requirements.txt", "plain")
    assert verdicts(audit, project.write(name, text), *words) == {"plain": "clear", left: "unknown"}


class TestConda:
    def test_its_build_is_not_blocked_by_the_index_s(self, audit, project):
        audit.catalogued("torch", "2.8.0", ["nvidia-cudnn-cu12"])
        audit.kernels("nvidia_cudnn_cu12", "9.99", "sm_80")
        (cell,) = audit(project.write("env.yml", "dependencies: [pytorch=2.8]"), gpus=["P40"]).values()
        assert cell["verdict"] == "unknown"
        assert "the index's build is blocked" in cell["packages"]["torch"]["why"]

    @pytest.mark.parametrize(
        ("for_pip", "tqdm"), [("", "1.0"), ("tqdm", "1.0"), ("outer==1", "1.0"), ("outer", "2.0")]
    )
    def test_pip_replaces_its_version_only_where_it_must(self, audit, project, for_pip, tqdm):
        for version in "12":
            project.wheel("tqdm", f"{version}.0")
            project.wheel("outer", version, requires=[f"tqdm>={version}"])
        found = audit.packages(project.write("env.yml", f"dependencies: [tqdm=1, pip: [{for_pip}]]"))
        assert (found["tqdm"]["version"], found["tqdm"]["verdict"]) == (tqdm, "clear")

    @pytest.mark.parametrize(
        ("pin", "left"), [("tqdm=9", "conda"), ("tqdm=0.0.22.post7", "conda"), ("python=3.7", "python")]
    )
    def test_a_pin_that_no_wheel_stands_for_is_a_doubt(self, audit, project, releases, pin, left):
        file = project.write("env.yml", f"dependencies: [{pin}, pip: [plain]]")
        assert verdicts(audit, file) == {"plain": "clear", left: "unknown"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", f'{APP}requires-python = "==3.8.5"'),
        ("pyproject.toml", '[tool.poetry.dependencies]\nplain = "*"\npython = ">=3.7,<3.8.2 || >3.8.2,<3.9"'),
        ("setup.py", "setup(install_requires=['plain'], python_requires='<3.9')"),
        ("setup.cfg", "[options]\ninstall_requires = plain\npython_requires = <3.9"),
    ],
)
def test_a_python_that_the_project_refuses_is_not_clear(audit, project, releases, name, text):
    project.write("app/setup.py", "setup()")
    project.write(f"app/{name}", text)
    assert "Python 3.8" in audit.text("app", "--gpu", "T4")
    assert audit.status == 0
    for asked in ("app", project.write("r.txt", "./app")):
        assert verdicts(audit, asked)["python"] == "unknown"


class TestCaches:
    def test_a_damaged_entry_is_found_again(self, audit, tmp_path):
        assert remembered("part", "key", lambda: {"a": 1}) == {"a": 1}
        (file,) = (tmp_path / "cache" / "part").iterdir()
        for damaged in (file.read_bytes().replace(b'"a"', b'"b"'), json.dumps([]).encode(), b""):
            file.write_bytes(damaged)
            assert remembered("part", "key", lambda: {"a": 1}) == remembered("part", "key", None) == {"a": 1}

    def test_a_failure_is_not_kept(self, audit):
        with pytest.raises(ZeroDivisionError):
            remembered("part", "key", lambda: 1 / 0)
        assert remembered("part", "key", lambda: 2) == 2

    def test_unwritable_caches_are_done_without(self, audit, project, releases, monkeypatch):
        for name in ("GPUMATRIX_CACHE", "UV_CACHE_DIR"):
            monkeypatch.setenv(name, str(project.write("file", "") / "cache"))
        assert verdicts(audit, "kern==1") == {"kern": "clear"}


def test_a_marker_that_cannot_be_evaluated_is_bad_input(audit, project):
    audit.text(project.write("r.txt", 'plain ; python_version ~= "3"'), "--gpu", "T4")
    assert (audit.status, "r.txt: line 1" in audit.err) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_output_to_a_full_disk_gets_one_message(project, audit, releases):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "gpumatrix", "audit", "plain", "--gpu", "T4"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.endswith("the output cannot be written: No space left on device\n")


@pytest.mark.parametrize(
    ("is_terminal", "shown"), [(True, "\rlong one\r\rtwo     \r\r   \r"), (False, "long one\n")]
)
def test_progress_is_one_line(monkeypatch, is_terminal, shown):
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    stream.isatty = lambda: is_terminal
    with ProgressLine() as progress:
        progress("long one")
        progress("two")
    assert stream.getvalue() == shown
