"""Will it load? None of these packages has a library entry."""

import zipfile

import pytest

from tests.support.binaries import library
from tests.support.linked import linked_elf, linked_pe

LINUX, WINDOWS = "py3-none-manylinux_2_28_x86_64", "py3-none-win_amd64"
# torch 2.4 dropped the first, and the second came with its stable interface.
UNTIL_2_3, SINCE_2_10 = "_ZN5torch3jit17parseSchemaOrNameERKSs", "torch_library_impl"


@pytest.fixture
def package(project):
    def make(name, files=None, version="1", code="", requires=(), tag=LINUX):
        project.wheel(name.replace("-", "_"), version, code, requires, files, tag)

    return make


def rewrite(wheel, date=(2026, 1, 1), keep=bool):
    with zipfile.ZipFile(wheel) as old:
        files = {path: old.read(path) for path in filter(keep, old.namelist())}
    with zipfile.ZipFile(wheel, "w") as new:
        for path, data in files.items():
            new.writestr(zipfile.ZipInfo(path, (*date, 0, 0, 0)), data)


def verdicts(packages):
    return {name: each["verdict"] for name, each in packages.items() if each["verdict"] != "clear"}


class TestNvidiaLibraries:
    @pytest.mark.parametrize("way", ["needs", "strings"])
    def test_a_library_must_be_there_in_its_major(self, audit, package, way):
        package("app", {"app/k.so": linked_elf("sm_75", **{way: ["libcublas.so.12", "libcuda.so.1"]})})
        package("nvidia-cublas", {"nvidia/lib/libcublas.so.13": library("sm_75")}, "13.99")
        package("nvidia-cublas-cu12", {"nvidia/lib/libcublas.so.12": library("sm_75")}, "12.99")
        app = audit.packages("app==1", "nvidia-cublas==13.99")["app"]
        assert app["verdict"] == "limited"
        assert "only cuBLAS 13. The system must have it, unless you add nvidia-cublas-cu12" in app["why"]
        assert verdicts(audit.packages("app==1", "nvidia-cublas-cu12==12.99")) == {}

    def test_the_fix_is_the_pin_that_brings_it(self, audit, package):
        package("app", {"app/k.so": linked_elf("sm_75", needs=["libcudart.so.11.0"])})
        audit.catalogued("nvidia-cuda-runtime-cu11", "11.7.99")
        assert audit.packages("app==1")["app"]["pins"] == {"nvidia-cuda-runtime-cu11": "11.7.99"}

    def test_what_is_optional_or_only_mentioned_lowers_nothing(self, audit, package):
        strings = ["libcupti.so.12", "libcufile.so.0", "cannot load libcudnn.so.8"]
        back_end = linked_elf(needs=["libnvinfer.so.10"])
        package("app", {"app/k.so": linked_elf("sm_75", strings=strings), "app/trt.so": back_end})
        package("plain", {"plain/x.so": linked_elf(strings=["libcudart.so.12"])})
        assert verdicts(audit.packages("app==1", "plain==1")) == {}

    def test_one_of_several_names_or_builds_is_enough(self, audit, package):
        package("nvidia-cuda-runtime-cu12", {"nvidia/libcudart.so.12": linked_elf()}, "12.99")
        names = ["libcudart.so", "libcudart.so.12", "libcudart.so.13"]
        package("names", {"names/k.so": linked_elf("sm_75", strings=names)})
        package(
            "builds", {f"builds/k{n}.so": linked_elf("sm_75", needs=[f"libcudart.so.{n}"]) for n in (12, 13)}
        )
        package("bare", {"bare/k.so": linked_elf("sm_75", strings=["libcudart.so"])})
        packages = audit.packages("names==1", "builds==1", "bare==1", "nvidia-cuda-runtime-cu12==12.99")
        assert verdicts(packages) == {"bare": "limited"}

    def test_own_libraries_are_followed_and_a_bundled_front_of_cudnn_is_not_cudnn(self, audit, package):
        files = {
            "app/k.so": linked_elf("sm_75", needs=["libmiddle.so", "libcudart-0123abcd.so.12"]),
            "app/libmiddle.so": linked_elf(needs=["libcudnn-0123abcd.so.8.9.7"]),
            "app.libs/libcudart-0123abcd.so.12": linked_elf(),
            "app.libs/libcudnn-0123abcd.so.8.9.7": linked_elf(),
        }
        package("app", files)
        assert "it loads cuDNN 8, and" in audit.packages("app==1")["app"]["why"]

    def test_an_extra_states_how_new_cudnn_must_be(self, audit, package):
        extra = ['nvidia-cudnn-cu12==9.93.0.75; extra == "cuda"']
        package("app", {"app/k.so": linked_elf("sm_75")}, requires=extra)
        for version in ("9.91", "9.95"):
            package("nvidia-cudnn-cu12", {"nvidia/libcudnn_ops.so.9": library("sm_75")}, version)
        assert "unless you add app[cuda]" in audit.packages("app==1")["app"]["why"]
        assert verdicts(audit.packages("app==1", "nvidia-cudnn-cu12==9.91")) == {"app": "blocked"}
        assert verdicts(audit.packages("app==1", "nvidia-cudnn-cu12==9.95")) == {}

    def test_a_build_s_own_notes_tell_where_nothing_else_does(self, audit, package):
        notes = "cuda_version = '11.8'\ncudnn_version = '8.6.0'"
        package("app", {"app/k.so": linked_elf("sm_75"), "app/version/__init__.py": notes})
        package("libs", {f"libs/{name}": linked_elf() for name in ("libcublas.so.11", "libcudnn_ops.so.8")})
        app = audit.packages("app==1", "libs==1")["app"]
        assert (app["verdict"], app["pins"]) == ("limited", {})
        assert "built for cuBLAS 11 and cuDNN 8" in app["why"]

    def test_dll_imports_serve_on_windows(self, audit, package):
        dll = linked_pe("sm_75", imports={"cudart64_110.dll": ["cudaMalloc"]}, strings=["cublas64_11.dll"])
        package("app", {"app/k.pyd": dll}, tag=WINDOWS)
        package(
            "libs", {f"libs/{name}.dll": linked_pe() for name in ("cudart64_110", "cublas64_11")}, tag=WINDOWS
        )
        assert "CUDA Runtime 11 and cuBLAS 11" in audit.packages("app==1", os="windows")["app"]["why"]
        assert verdicts(audit.packages("app==1", "libs==1", os="windows")) == {}


class TestTorch:
    def test_the_catalogue_knows_its_symbols_and_the_fix_moves_it(self, audit, package):
        extension = linked_elf(needs=["libtorch_cpu.so"], takes=[UNTIL_2_3, "malloc"], weak=[SINCE_2_10])
        package("ext", {"ext/_C.so": extension}, requires=["torch"])
        rewrite(next(audit.project.wheels.glob("ext-*")), (2024, 6, 10))
        audit.catalogued("torch", "2.3.1")
        audit.catalogued("torch", "2.4.0")
        packages = audit.packages("ext==1", "torch==2.4.0")
        assert verdicts(packages) == {"ext": "blocked"}
        assert UNTIL_2_3 in packages["ext"]["why"]
        assert packages["ext"]["pins"] == {"torch": "2.3.1"}
        assert "scanning torch" not in audit.err

    @pytest.mark.parametrize(
        ("version", "built", "requires", "fitting", "otherwise"),
        [
            ("1", (2025, 10, 15), [], "2.9.1", "unknown"),
            ("1", (2025, 9, 8), [], "2.8.0", "unknown"),
            ("1", (2025, 9, 8), ['torch>=2.9; os_name == "nt"'], "2.9.1", "unknown"),
            ("1+cu12torch2.8cxx11abi", (2025, 10, 15), [], "2.8.0", "blocked"),
        ],
    )
    def test_the_same_symbols_do_not_prove_the_same_c_plus_plus_interface(
        self, audit, package, version, built, requires, fitting, otherwise
    ):
        extension = linked_elf(needs=["libc10.so"], takes=["_ZN3c1019UndefinedTensorImpl10_singletonE"])
        package("ext", {"ext/_C.so": extension}, version, requires=requires)
        rewrite(next(audit.project.wheels.glob("ext-*")), built)
        for torch in ("2.8.0", "2.9.1"):
            audit.catalogued("torch", torch)
            expected = {} if torch == fitting else {"ext": otherwise}
            assert verdicts(audit.packages("ext", f"torch=={torch}")) == expected

    def test_a_symbol_of_the_package_s_own_is_not_torch_s(self, audit, package):
        own = "_ZN5torch5extra4helpEv"
        files = {
            "ext/_C.so": linked_elf(needs=["libc10.so", "libown.so"], takes=[own, SINCE_2_10]),
            "ext/libown.so": linked_elf(needs=["libc10.so"], exports=[own]),
        }
        package("ext", files)
        audit.catalogued("torch", "2.11.0")
        assert verdicts(audit.packages("ext==1", "torch==2.11.0")) == {}
        assert "where torch is installed" in audit.packages("ext==1")["ext"]["why"]

    def test_an_own_build_of_torch_is_read_on_windows_too(self, audit, package):
        there, gone = "?there@c10@@YAXXZ", "?gone@c10@@YAXXZ"
        files = {
            "torch/lib/c10.dll": linked_pe(name="c10.dll", exports=[there]),
            "torch/lib/torch_cuda.dll": linked_pe("sm_75"),
        }
        package("torch", files, "2.8.0", tag=WINDOWS)
        for name, symbol in (("good", there), ("bad", gone)):
            package(name, {f"{name}/_C.pyd": linked_pe(imports={"c10.dll": [symbol]})}, tag=WINDOWS)
        packages = audit.packages("torch==2.8.0", "good==1", "bad==1", os="windows")
        assert verdicts(packages) == {"bad": "blocked"}

    def test_a_library_for_each_torch_must_have_this_one(self, audit, package):
        extension = linked_elf(needs=["libc10.so"], takes=[UNTIL_2_3])
        package("ext", {f"ext/libext_pytorch_{v}.so": extension for v in ("2.2.2", "2.3.0")})
        for version, expected in (("2.3.0", {}), ("2.3.1", {"ext": "blocked"})):
            audit.catalogued("torch", version)
            assert verdicts(audit.packages("ext==1", f"torch=={version}")) == expected

    def test_pypi_s_torchaudio_refuses_a_torch_for_another_cuda(self, audit, package):
        package("torchaudio", version="2.7.1")
        for label, expected in (("cu126", {}), ("cu128", {"torchaudio": "blocked"})):
            version = f"cuda = '{label[2:4]}.{label[4]}'"
            files = {"torch/lib/libtorch_cuda.so": library("sm_75"), "torch/version.py": version}
            package("torch", files, f"2.7.1+{label}")
            assert verdicts(audit.packages("torchaudio==2.7.1", f"torch==2.7.1+{label}")) == expected


FAILING = [
    "import lib.gone",
    "from lib import gone",
    "from lib.part import (\n    here,  # fine\n    gone as other,\n)",
    "from lib.lazy import gone",
    "from lib.relay import gone",
    "from .inner import x",
    "import absent.gone",
    "import lib\nlib.part.gone()",
    "import lib.part as p\nclass A(p.Gone):\n    pass",
    "from lib import part\ndef f(\n    x: part.Gone,\n):\n    pass",
    "import lib\ndef check():\n    lib.gone()\ncheck()",
    "from lib.part import only_a_local",
    "try:\n    import lib.gone\nexcept ImportError:\n    raise SystemExit",
    "type Newer[T] = list[T]\nimport lib.gone",
    "from shared.space import gone",
    "from lib.renamed import gone",
    "from lib.tabled import gone",
    "from lib.starry import gone",
    "if not is_lib_available():\n    pass\nelse:\n    import lib\n    from lib.gone import x",
]
HARMLESS = [
    "from lib import here, part\nfrom lib.lazy import listed\nimport lib.part.made_by_it",
    "try:\n    import lib.gone\nexcept ImportError:\n    pass",
    "def later():\n    from lib import gone",
    '"""An example:\n\nfrom lib import gone\n"""',
    "if version < 2:\n    import lib.gone",
    "from lib.star import anything\nfrom lib.dynamic import anything",
    "import sys\nsys.modules['lib.gone'] = sys\nimport lib.gone",
    "from lib.relay import here",
    "import lib\nlib.here.anything\nx = lib.gone if hasattr(lib, 'gone') else None",
    "import lib\nlib.gone = 1\nlib.gone.real",
    "from __future__ import annotations\nimport lib\nx: lib.Gone = 1\ndef f(x: lib.Gone):\n    pass",
    "import lib\ndef check():\n    if old:\n        return\n    lib.gone()\ncheck()",
    "import lib\ndef check(lib):\n    lib.gone()\ncheck(1)",
    "from lib import hidden\nhidden.attribute",
    "def is_lib_available():\n    return version >= 2\nif is_lib_available():\n    import lib.gone",
    "if is_absent_available():\n    import absent",
    "import shared.space",
    "from lib.starry import Model",
    "from lib.renamed import old\nfrom lib.tabled import old\nfrom lib.forwarding import anything",
    "import sys\nsys.path.insert(0, vendored)\nimport lib.gone",
]


class TestImports:
    def test_only_an_import_that_surely_fails_blocks_and_the_importer_is_blamed(self, audit, package):
        lazy = "if TYPE_CHECKING:\n" + "    from .part import listed\n" * 10 + "def __getattr__(name): ..."
        starry = (
            "if TYPE_CHECKING:\n"
            + "    from .part import here\n" * 10
            + "    from .typo import *\n    from .model import *"
        )
        modules = {
            "part": "here = 1\ndef f():\n    only_a_local = 1",
            "renamed": "def __getattr__(n):\n    if n == 'old':\n        return 1\n    raise Error(n)",
            "tabled": "_deprecations = {'old': 1}\n__getattr__ = deprecated(__name__, _deprecations)",
            "forwarding": "def __getattr__(n):\n    return getattr(other, n)",
            "starry": starry,
            "model": "import gone\nModel = 1\n__all__ = ['Model']\n",
            "hidden": "def hidden(): ...",
            "star": "from os import *",
            "relay": "from .part import *",
            "lazy": lazy,
            "dynamic": "def __getattr__(n): 1",
        }
        package(
            "lib",
            {f"lib/{name}.py": code for name, code in modules.items()},
            code="from .part import here\nfrom .hidden import hidden",
        )
        package("space", {"shared/space/__init__.py": ""})
        codes = {f"p{number}": code for number, code in enumerate(FAILING + HARMLESS)}
        for name, code in codes.items():
            package(
                name,
                {f"{name}/inner.py": "import lib.gone", f"{name}/vendored/lib/__init__.py": ""},
                code=code,
            )
        packages = audit.packages("lib==1", "space==1", *(f"{name}==1" for name in codes))
        assert [code for name, code in codes.items() if packages[name]["verdict"] == "blocked"] == FAILING
        assert packages["lib"]["verdict"] == "clear"

    def test_a_package_with_an_empty_init_needs_its_core_and_may_lose_another_module(self, audit, package):
        package("lib")
        for name, users in (("core", 6), ("corner", 1)):
            files = {f"{name}/m{number}.py": "from .base import (\n    x,\n)" for number in range(users)}
            package(name, files | {f"{name}/base.py": "import absent\nfrom lib import gone"})
        assert verdicts(audit.packages("lib==1", "core==1", "corner==1")) == {
            "core": "blocked",
            "corner": "limited",
        }

    @pytest.mark.parametrize(
        ("code", "lacking", "having"),
        [
            ("import numpy as np\nx = np.float", ["numpy==1.24.0"], ["numpy==1.23.5"]),
            (
                "from google.protobuf import descriptor as d\nd.Descriptor(x)",
                ["protobuf==4"],
                ["protobuf==3"],
            ),
            ("import torch\nx = torch.xpu.empty_cache", ["torch==2.2.2"], ["torch==2.3.1"]),
            ("from torch.library import register_fake", ["torch==2.3.1"], ["torch==2.4.0"]),
            ("import torch\nx = torch.uint4", ["torch==2.2.2"], ["torch==2.3.1"]),
            (
                "from torch.distributed.elastic.agent.server.api import log",
                ["torch==2.4.0"],
                ["torch==2.2.2"],
            ),
            ("from collections import Mapping", ["--python", "3.10"], ["--python", "3.9"]),
            ("from scipy.linalg import triu", ["scipy==1.15.2"], ["scipy==1.10.1"]),
            ("from scipy.integrate import simps", ["scipy==1.15.2"], ["scipy==1.10.1"]),
            ("import audioop", ["--python", "3.13"], ["--python", "3.12"]),
            (
                "try:\n    import audioop\nexcept ImportError:\n    import pyaudioop",
                ["--python", "3.13"],
                ["--python", "3.12"],
            ),
            ("import distutils", ["--python", "3.12"], ["setuptools==80", "--python", "3.12"]),
            ("import pkg_resources", ["setuptools==82", "--python", "3.12"], ["setuptools==80"]),
        ],
    )
    def test_a_name_that_only_some_releases_have(self, audit, package, code, lacking, having):
        for version in ("1.23.5", "1.24.0"):
            package("numpy", version=version, code="def __getattr__(name): ...")
        for version in ("1.10.1", "1.15.2"):
            files = {
                f"scipy/{name}/__init__.py": "from ._compiled import *" for name in ("linalg", "integrate")
            }
            package("scipy", files, version)
        for version in "34":
            package("protobuf", {"google/protobuf/descriptor.py": ""}, version)
        for version in ("2.2.2", "2.3.1", "2.4.0"):
            audit.catalogued("torch", version)
        package("setuptools", {"pkg_resources/__init__.py": "", "_distutils_hack/__init__.py": ""}, "80")
        package("setuptools", version="82")
        package("app", code=code)
        assert verdicts(audit.packages("app==1", *lacking)) == {"app": "blocked"}
        assert verdicts(audit.packages("app==1", *having)) == {}

    def test_another_module_counts_only_in_a_package_that_was_asked_for(self, audit, package):
        package("setuptools", version="82")
        files = {"board/tools/command.py": "import pkg_resources"}
        package("board", files, code="# it leaves sys.modules alone", requires=["setuptools"])
        package("frame", requires=["board"])
        assert verdicts(audit.packages("board==1")) == {"board": "limited"}
        assert verdicts(audit.packages("frame==1")) == {}

    def test_an_absent_module_only_limits_what_may_never_be_imported_or_awaits_torch(self, audit, package):
        package("inner", code="import fcntl", tag=WINDOWS)
        package("eager", code="import inner", requires=["inner"], tag=WINDOWS)
        package("lazy", requires=["inner"], tag=WINDOWS)
        assert verdicts(audit.packages("eager==1", os="windows")) == {"inner": "blocked"}
        assert verdicts(audit.packages("lazy==1", os="windows")) == {"inner": "limited"}
        package("model", code="import torch, sympy")
        assert verdicts(audit.packages("model==1")) == {"model": "limited"}

    def test_an_extra_that_was_not_asked_for_still_tells_which_versions_fit(self, audit, package):
        package("app", requires=['peft>=0.17; extra == "training"', 'peft==0.1; extra == "test"'])
        for version, expected in (("0.1", {"app": "limited"}), ("0.17", {})):
            package("peft", version=version)
            assert verdicts(audit.packages("app==1", f"peft=={version}")) == expected

    def test_a_build_for_the_cpu_may_overwrite_the_one_for_the_gpu(self, audit, package):
        package("kit")
        package("kit-gpu", {"kit/__init__.py": "", "kit/a.py": "", "kit/k.so": library("sm_75")})
        (wheel,) = audit.project.wheels.glob("kit_gpu-*")
        rewrite(wheel, keep=lambda path: not path.startswith("kit_gpu/"))
        assert verdicts(audit.packages("kit-gpu==1")) == {}
        assert verdicts(audit.packages("kit-gpu==1", "kit==1")) == {"kit-gpu": "limited"}

    def test_the_catalogue_knows_modules_and_imports(self, audit):
        for name, version in (("torch", "2.6.0"), ("triton", "3.2.0"), ("bitsandbytes", "0.44.1")):
            audit.catalogued(name, version)
        packages = audit.packages("torch==2.6.0", "triton==3.2.0", "bitsandbytes==0.44.1")
        assert verdicts(packages) == {"bitsandbytes": "blocked"}
        assert "imports triton.ops, which triton 3.2.0 does not have" in packages["bitsandbytes"]["why"]

    def test_a_reported_failure_that_no_import_statement_shows(self, audit, package):
        package("torchaudio", version="2.9.1")
        for version, expected in (("1.0.3", {"speechbrain": "blocked"}), ("1.1", {})):
            package("speechbrain", version=version)
            assert verdicts(audit.packages("torchaudio==2.9.1", f"speechbrain=={version}")) == expected

    @pytest.mark.parametrize(
        ("file", "old"),
        [("x.abi3.so", "numpy.core._multiarray_umath"), ("x.so", "numpy.core.multiarray failed to import")],
    )
    def test_an_extension_for_numpy_1_does_not_import_beside_numpy_2(self, audit, package, file, old):
        package("old", {f"old/{file}": linked_elf(strings=[old])}, requires=["numpy"])
        package("new", {f"new/{file}": linked_elf(strings=[old, "numpy._core._multiarray_umath"])})
        package("numpy", version="1.26.4")
        package("numpy", version="2.1.0")
        packages = audit.packages("old==1", "new==1")
        assert verdicts(packages) == {"old": "blocked"}
        assert packages["old"]["pins"] == {"numpy": "1.26.4"}


def test_an_extension_with_kernels_does_not_load_beside_a_cpu_torch(audit, package):
    audit.catalogued("torch", "2.3.1")
    extension = linked_pe("sm_75", imports={"torch_cpu.dll": ["?add@at@@"]})
    package("app", {"app/_C.pyd": extension}, tag=WINDOWS)
    app = audit.packages("app==1", "torch==2.3.1", os="windows")["app"]
    assert app["verdict"] == "blocked"
    assert "the torch beside it is a CPU build" in app["why"]


@pytest.mark.parametrize(
    ("own_name", "verdict"), [("libcudart.so.10.2", "clear"), ("libcudart-80664282.so.10.2", "limited")]
)
def test_a_library_that_torch_renamed_serves_under_its_own_name(audit, package, own_name, verdict):
    package("torch", {"torch/lib/libcudart-80664282.so.10.2": linked_elf(own_name=[own_name])})
    package("app", {"app/k.so": linked_elf("sm_75", needs=["libcudart.so.10.2"])})
    assert audit.packages("app==1", "torch==1")["app"]["verdict"] == verdict


def test_what_a_card_loses_of_a_library_is_said(audit, package):
    audit.catalogued("ctranslate2", "4.6.3")
    package("libs", {"libs/libcublas.so.12": linked_elf()})
    targets = audit("ctranslate2==4.6.3", "libs==1", gpus=["P40", "T4", "RTX 5080"])
    assert [each["packages"]["ctranslate2"]["lost"] for each in targets.values()] == [["fp16"], [], ["int8"]]


@pytest.mark.parametrize(("version", "verdict"), [("4.5.0", "limited"), ("4.6.3", "clear")])
def test_a_bundled_loader_of_cudnn_does_not_find_nvidia_s_wheel(audit, package, version, verdict):
    audit.catalogued("ctranslate2", version)
    package("libs", {f"libs/{name}": linked_elf() for name in ("libcublas.so.12", "libcudnn_ops.so.9")})
    assert audit.packages(f"ctranslate2=={version}", "libs==1")["ctranslate2"]["verdict"] == verdict


def test_tensorflow_s_ptx_is_not_trusted_on_the_cards_that_refuse_it(audit, package):
    package("tensorflow", {"tensorflow/libtensorflow_cc.so.2": linked_elf("sm_75 compute_75")}, "2.20.0")
    targets = audit("tensorflow==2.20.0", gpus=["T4", "RTX 5080"])
    assert [each["verdict"] for each in targets.values()] == ["clear", "limited"]


def test_cupy_needs_an_nvrtc_that_knows_the_card(audit):
    audit.catalogued("cupy-cuda11x", "13.6.0")
    targets = audit("cupy-cuda11x==13.6.0", gpus=["T4", "RTX 5080"])
    assert [each["verdict"] for each in targets.values()] == ["limited", "blocked"]


def test_a_package_that_fetches_kernels_is_named(audit, package):
    package("kernels")
    package("app", requires=["kernels"])
    assert audit.packages("kernels==1")["kernels"]["verdict"] == "unknown"
    assert "Note on kernels 1: it fetches kernels" in audit.text("app==1", "--gpu", "T4")
    assert audit.status == 0
