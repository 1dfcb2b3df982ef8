"""Will it start? What packages check as they are imported, and what they reach in each other."""

import hashlib
import shutil
import sys

import pytest

from tests.matrix.answers.audit.test_loading import WINDOWS, package, rewrite, verdicts  # noqa: F401
from tests.matrix.answers.audit.test_resolving import APP, lock
from tests.support.binaries import library
from tests.support.environments import make_environment, site_packages
from tests.support.linked import linked_elf, linked_pe

HEAD = "import lib, os\nfrom importlib import metadata, util\nfrom packaging.version import Version, parse\n"
GUARDED = "if is_lib_available():\n    from lib import gone"
OPTIONAL = (
    "try:\n    import lib\n    FOUND = True\nexcept Error:\n    warn()\n    lib = None\n    FOUND = False"
)
REGISTER = "import lib\ndef register(x):\n    def inner(f):\n        lib.gone[x] = f\n    return inner"
#: Each of these fails beside lib 2.1, and none beside lib 3.
REFUSING = [
    "assert parse(lib.__version__) >= parse('3')",
    "LEAST = '2.2'\nfound = digit_version(lib.__version__)\nassert digit_version(LEAST) <= found",
    "if int(lib.__version__.split('.')[0]) < 3:\n    raise ImportError",
    "if tuple(int(n) for n in lib.__version__.split('.')[:2]) == (2, 1):\n    raise ImportError",
    "if Version(metadata.version('lib')).major != 3:\n    raise ImportError",
    "def check(v):\n    if parse(v) > parse('2.5'):\n        return\n    raise Error\ncheck(lib.__version__)",
    "from .table import deps\nON = os.getenv('ON', '1') in {'1'}\nif ON:\n    require_version(deps['lib'])",
    "if parse(lib.__version__) < parse('3'):\n    from lib import gone",
    "if parse(lib.__version__) >= parse('3'):\n    pass\nelse:\n    import absent",
    "def check():\n    assert parse(lib.__version__) > parse('2.9')\nfor n in N:\n    L(on_access=check)",
    "LEAST = '2.0'\ndef is_lib_available(least=LEAST):\n    return found >= parse(least)\n" + GUARDED,
    "def is_old():\n    return parse(lib.__version__) < parse('3')\nif is_old():\n    from . import part",
    "if not is_lib_greater_or_equal('2.2'):\n    from .part import x",
    'if is_dep_available("lib"):\n    from lib import gone',
    "if util.find_spec('lib') is not None:\n    from lib import gone",
    "if parse(lib.__version__) < parse('3'):\n    if not is_codec_available():\n        raise Error",
    "try:\n    import absent\nexcept ImportError:\n    assert parse(lib.__version__).major > 2",
    "def is_lib_x_compatible():\n    return has(min_version=1.11)\n"
    "if is_lib_x_compatible():\n    from . import part",
]
ACCEPTING = [
    "if parse(lib.__version__) < parse('3'):\n    warn()",
    "if parse(lib.__version__) < parse('3') and strict:\n    raise ImportError",
    "try:\n    assert parse(lib.__version__) >= parse('3')\nexcept AssertionError:\n    pass",
    "def check():\n    assert parse(lib.__version__) >= parse('3')",
    "def check():\n    if off:\n        return\n    assert parse(lib.__version__) >= parse('3')\ncheck()",
    "def is_lib_available():\n    return found >= parse('3.0')\n" + GUARDED,
    "def is_lib_available():\n    return found < parse('2.0')\n" + GUARDED,
    "if lib.__version__ < '10':\n    raise ImportError",
    "if os.getenv('ON', '0') in {'1'}:\n    require_version('lib>=3')",
    "if is_other_available():\n    require_version('other>=3')",
    "if is_lib_greater_or_equal('2.2'):\n    from lib import gone",
    "if not is_gpu_available():\n    raise Error",
    "if strict and not is_codec_available():\n    raise Error",
    "try:\n    import packaging\nexcept ImportError:\n    assert parse(lib.__version__).major > 2",
    "if is_lib_available() and parse(lib.__version__) < parse('3'):\n    import absent",
    "if parse(lib.__version__) < parse('2'):\n    from lib import gone",
    "def check():\n    import absent\nfor n in N:\n    L(on_first_access=check)",
]


def blocked(packages, codes):
    return [code for name, code in codes.items() if packages[name]["verdict"] == "blocked"]


def test_only_a_version_check_that_surely_fails_blocks(audit, package):  # noqa: F811
    package("packaging", {"packaging/version.py": "Version = parse = 1"})
    for version in ("2.1", "3"):
        package("lib", version=version, code="__version__ = 1" + "; gone = 1" * (version == "3"))
    codes = {f"p{number}": code for number, code in enumerate(REFUSING + ACCEPTING)}
    for name, code in codes.items():
        files = {f"{name}/table.py": "deps = {'lib': 'lib>=3'}", f"{name}/part.py": "from lib import gone"}
        package(name, files, code=HEAD + code, requires=["lib", 'codec; extra == "audio"'])
    pins = ["packaging==1", *(f"{name}==1" for name in codes)]
    packages = audit.packages("lib==2.1", *pins)
    assert blocked(packages, codes) == REFUSING
    assert "checks for lib>=3, and the install has lib 2.1" in packages["p0"]["why"]
    assert verdicts(audit.packages("lib==3", *pins)) == {}


def test_an_extension_s_check_is_read_from_its_cython_source(audit, package):  # noqa: F811
    source = "cimport cpython\ntry:\n    import lib\nexcept ImportError:\n    lib = None\n"
    source += "if lib is not None:\n    if int(lib.__version__.partition('.')[0]) < 2:\n        raise Error"
    package("app", {"app/core.abi3.so": linked_elf(), "app/core.pyx": source}, code="import app.core")
    for version in "12":
        package("lib", version=version)
    packages = audit.packages("app==1", "lib==1")
    assert (verdicts(packages), packages["app"]["pins"]) == ({"app": "blocked"}, {"lib": "2"})
    assert verdicts(audit.packages("app==1", "lib==2")) == {}


def test_generated_code_needs_a_protobuf_as_new_as_its_generator(audit, package):  # noqa: F811
    package("app", code="_runtime_version.ValidateProtobufRuntimeVersion(\n  PUBLIC,\n  6,\n  31,\n  1,\n)")
    for version, expected in (("5.29", {"app": "blocked"}), ("6.31.1", {})):
        package("protobuf", {"google/protobuf/__init__.py": "", "google/protobuf/a.py": ""}, version)
        assert verdicts(audit.packages("app==1", f"protobuf=={version}")) == expected


LAZY = "if TYPE_CHECKING:\n    from .old import Old\n    from .new import New\nsys.modules[__name__] = Lazy()"


def test_the_importer_of_a_module_that_its_package_leaves_alone_gets_the_blame(audit, package):  # noqa: F811
    package("lib")
    package("deep", {"deep/old.py": "from lib import gone"}, requires=["lib"])
    files = {"old": "import deep.old", "new": "import lib", "bare": "import absent"}
    package("mid", {f"mid/{name}.py": code for name, code in files.items()}, code=LAZY, requires=["deep"])
    failing = ["import mid.old", "from mid import Old", "import mid.bare"]
    codes = {f"p{number}": code for number, code in enumerate([*failing, "from mid import New"])}
    for name, code in codes.items():
        package(name, code=code, requires=["mid"])
    packages = audit.packages(*(f"{name}==1" for name in codes))
    assert blocked(packages, codes) == failing
    assert verdicts(packages).keys() == {"p0", "p1", "p2"}


def test_a_lazy_package_is_only_limited_by_an_optional_neighbour(audit, package):  # noqa: F811
    package("lib")
    files = {f"mid/m{number}.py": "from .old import x" for number in range(5)}
    package("mid", files | {"mid/old.py": GUARDED, "mid/new.py": ""}, code=LAZY, requires=["lib"])
    assert verdicts(audit.packages("mid==1")) == {"mid": "limited"}
    for name, expected in (("old", {"old": "blocked"}), ("new", {})):
        package(name, code=f"import mid.{name}", requires=["mid"])
        assert verdicts(audit.packages(f"{name}==1")) == expected


def test_a_lazy_name_that_cannot_be_imported_limits_its_package(audit, package):  # noqa: F811
    package("lib")
    package("app", {"app/old.py": "from lib import gone", "app/new.py": ""}, code=LAZY)
    assert verdicts(audit.packages("app==1", "lib==1")) == {"app": "limited"}


def test_of_a_large_package_the_lazy_names_of_its_outermost_modules_count(audit, package):  # noqa: F811
    package("lib")
    files = {f"app/m{number}.py": "" for number in range(160)}
    files |= {"app/sub/__init__.py": LAZY, "app/sub/old.py": "from lib import gone"}
    package("app", files, code="__getattr__ = deprecations()")
    assert verdicts(audit.packages("app==1", "lib==1")) == {"app": "limited"}


@pytest.mark.parametrize(
    ("code", "files"),
    [
        ("if is_lib_available():\n    from . import part", {"part": "from lib import gone"}),
        ("def is_app_available(): ...\nif is_app_available():\n    from lib import gone", {}),
        ("def later():\n    sys.path.append(x)\nfrom lib import gone", {"lib/__init__": ""}),
        ("with warnings.catch_warnings():\n    from lib import gone", {}),
        ("import lib\nx = lib.__version_info__", {}),
        (f"{REGISTER}\n@register(1)\ndef f():\n    pass", {}),
        ("LIB_MODE = True\nif LIB_MODE:\n    from lib import gone", {}),
        ("__import__('absent').declare(__name__)", {}),
        ("m = importlib.import_module('lib')\nx = m.gone", {}),
        ("m = get_module('lib')\nif m:\n    x = m.gone", {}),
        (f"{OPTIONAL}\nif lib is not None:\n    x = lib.gone", {}),
        (f"{OPTIONAL}\nif FOUND:\n    from . import part", {"part": "from lib import gone"}),
        ("from .flags import FOUND as ON\nif ON:\n    from lib import gone", {"flags": OPTIONAL}),
        ("__all__ = [f for f in listdir() if f.endswith('.py')]\nfrom . import *", {"part": "import absent"}),
        (
            "from .web import IN_BROWSER\nif not IN_BROWSER:\n    from . import part",
            {"web": "import sys\nIN_BROWSER = sys.platform == 'emscripten'", "part": "import absent"},
        ),
        ("NEW = RequirementCache('lib>=1')\nif NEW:\n    from lib import gone", {}),
        ("try:\n    import absent\nexcept ImportError:\n    import another", {}),
        ("from lib.compiled import gone", {}),
        ("from lib.reader import gone", {}),
        ("from lib.slow import gone", {}),
        ("import lib.empty.gone", {}),
        (
            "names = [f for f in listdir() if f.endswith('_set.py')]\n[import_module(f) for f in names]",
            {"a_set": "from lib import gone"},
        ),
        ("", {"base": "import absent"} | {f"m{number}": "from .base import x" for number in range(5)}),
    ],
)
def test_other_ways_to_an_import_that_fails(audit, package, code, files):  # noqa: F811
    reader = "def f(cls):\n    return sys.modules[name].x, 'x' in globals(), globals().keys()"
    slow = "if TYPE_CHECKING or SLOW:\n    if found:\n" + "        from .part import x\n" * 10
    sources = {"compiled": "x = 1", "reader": f"{reader}\n'x' in locals()", "slow": slow + LAZY}
    sources["empty/__init__"] = ""
    package("lib", {"lib/compiled.abi3.so": linked_elf()} | {f"lib/{n}.py": t for n, t in sources.items()})
    package("app", {f"app/{n}.py": text for n, text in files.items()}, code=code, requires=["lib"])
    assert verdicts(audit.packages("app==1", "lib==1")) == {"app": "blocked"}


def test_an_import_that_may_be_spared_does_not_block(audit, package):  # noqa: F811
    package("lib")
    codes = [
        "m = get_module('absent')\nx = m.anything",
        "m = import_module('absent') if wanted else None",
        OPTIONAL.replace("lib", "absent") + "\nif FOUND:\n    from lib import gone",
        OPTIONAL.replace("import lib", "import lib.gone") + "\nif FOUND:\n    from lib import gone",
        f"{OPTIONAL}\nif not FOUND:\n    from lib import gone",
        "LIB_MODE = True\nif old:\n    LIB_MODE = False\nif LIB_MODE:\n    from lib import gone",
        "LIB_MODE = True\nif not LIB_MODE:\n    from lib import gone",
        f"{REGISTER}\n@register\ndef f():\n    pass\nwrapped = register(f)",
        "import sys\nif sys.platform == 'win32':\n    import absent",
        "NEW = RequirementCache('lib>=2')\nif NEW:\n    from lib import gone",
        "try:\n    import absent\nexcept ImportError:\n    import lib",
        "try:\n    import absent\nexcept ImportError:\n    import json",
        "try:\n    from absent import a, b\nexcept Error:\n    a = b = stand_in\nb()",
        "def probe():\n    try:\n        import absent\n    except Error:\n        return\nprobe()",
        "if old:\n    import absent\nelif new:\n    import another",
        "def add():\n    sys.path.insert(0, copies)\nadd()\nimport compiled",
    ]
    for number, code in enumerate(codes):
        files = {f"p{number}/copies/compiled.abi3.so": linked_elf()}
        package(f"p{number}", files, code=code, requires=["lib"])
    assert verdicts(audit.packages(*(f"p{number}==1" for number in range(len(codes))))) == {}


@pytest.mark.parametrize("otherwise", ["raise Error", "globals().update(names_of(plugin))"])
def test_one_of_its_back_ends_must_be_installed(audit, package, otherwise):  # noqa: F811
    code = "if chosen() == 'a':\n    from .a import *\nelif chosen() == 'b':\n    from .b import *\n"
    code += f"elif chosen() == 'c':\n    import three\nelse:\n    {otherwise}"
    package("app", {"app/a.py": "import one", "app/b.py": "import two"}, code=code)
    assert "imports one, which the install does not have" in audit.packages("app==1")["app"]["why"]
    for name in ("one", "two"):
        package(name)
        assert verdicts(audit.packages("app==1", f"{name}==1")) == {}


def test_what_only_the_core_of_a_dependency_needs_may_be_absent(audit, package):  # noqa: F811
    files = {f"mid/m{number}.py": "from .base import x" for number in range(5)}
    package("mid", files | {"mid/base.py": "import absent", "mid/plain.py": ""})
    package("app", code="import mid.plain", requires=["mid"])
    assert verdicts(audit.packages("app==1")) == {}


@pytest.mark.parametrize(("users", "expected"), [("ab", {"app": "limited"}), ("a", {})])
def test_what_most_subpackages_need_is_not_optional(audit, package, users, expected):  # noqa: F811
    files = {f"app/{name}/__init__.py": "import app.util" * (name in users) for name in "abc"}
    package("app", files | {"app/util.py": "import text"}, requires=['text; extra == "all"'])
    package("text")
    assert verdicts(audit.packages("app==1")) == expected
    assert verdicts(audit.packages("app==1", "text==1")) == {}


def test_a_subpackage_for_an_installed_framework_needs_the_rest_of_its_extra(audit, package):  # noqa: F811
    extra = [f'{name}; extra == "frame"' for name in ("frame", "trainer")]
    package("app", {"app/frame/__init__.py": "import frame, trainer"}, requires=extra)
    package("frame")
    package("trainer")
    app = audit.packages("app==1", "frame==1")["app"]
    assert (app["verdict"], app["lost"]) == ("limited", ["app.frame"])
    assert verdicts(audit.packages("app==1")) == verdicts(audit.packages("app==1", "frame", "trainer")) == {}


def test_a_part_is_lost_from_the_release_on_that_its_guard_accepts(audit, package):  # noqa: F811
    for version in ("1", "2"):
        package("lib", version=version)
    guard = "def is_lib_available():\n    return found >= parse('2.0')\n"
    package("app", {"app/trainer.py": guard + GUARDED})
    assert verdicts(audit.packages("app==1", "lib==2")) == {"app": "limited"}
    assert verdicts(audit.packages("app==1", "lib==1")) == {}


def test_a_package_that_is_imported_wherever_it_is_installed_must_load(audit, package):  # noqa: F811
    package("lib", code="import absent")
    package("base", requires=["lib"])
    package("app", code="if is_lib_available():\n    import lib", requires=["base"])
    assert verdicts(audit.packages("base==1")) == {"lib": "limited"}
    assert verdicts(audit.packages("app==1")) == {"lib": "blocked"}


@pytest.mark.parametrize("code", [LAZY, ""])
def test_a_core_is_only_limited_by_the_package_of_an_extra(audit, package, code):  # noqa: F811
    package("lib")
    files = {f"mid/m{number}.py": "from .old import x" for number in range(5)}
    files |= {"mid/old.py": "from lib import gone", "mid/new.py": ""}
    package("mid", files, code=code, requires=["base", 'lib; extra == "lib"'])
    package("base")
    package("app", code="import mid.old", requires=["mid"])
    assert verdicts(audit.packages("mid==1", "lib==1")) == {"mid": "limited"}
    assert verdicts(audit.packages("app==1", "lib==1")) == {"app": "blocked"}


@pytest.mark.parametrize(("users", "expected"), [(20, {"app": "limited"}), (19, {})])
def test_a_deep_module_of_a_large_package_counts_if_many_import_it(audit, package, users, expected):  # noqa: F811
    package("lib")
    files = {f"app/deep/m{number}.py": "from .mixin import x" * (number < users) for number in range(250)}
    package("app", files | {"app/deep/mixin.py": "from lib import gone"})
    assert verdicts(audit.packages("app==1", "lib==1")) == expected


def test_a_name_is_looked_for_in_any_module_of_torch(audit, package):  # noqa: F811
    package("app", code="from torch._inductor.utils import triton_type_to_torch")
    for version, expected in (("2.5.1", {"app": "blocked"}), ("2.7.1", {})):
        audit.catalogued("torch", version)
        assert verdicts(audit.packages("app==1", f"torch=={version}")) == expected


def test_a_package_that_imports_much_by_itself_needs_no_other_core(audit, package):  # noqa: F811
    package("lib")
    files = {f"app/m{number}.py": "" for number in range(6)}
    files |= {f"app/extra{number}.py": "from .base import x" for number in range(5)}
    code = "from . import m0, m1, m2, m3, m4, m5"
    package("app", files | {"app/base.py": "from lib import gone"}, code=code)
    assert verdicts(audit.packages("app==1", "lib==1")) == {"app": "limited"}


def test_an_old_torch_cannot_build_extensions_beside_a_new_setuptools(audit, package):  # noqa: F811
    audit.catalogued("torch", "2.1.2")
    package("app", code="from torch.utils.cpp_extension import load")
    package("other", code="import torch")
    for version, expected in (("81", {}), ("82", {"app": "blocked", "torch": "limited"})):
        package("setuptools", version=version)
        packages = audit.packages("app==1", "other==1", "torch==2.1.2", f"setuptools=={version}")
        assert verdicts(packages) == expected
    assert packages["app"]["pins"] == {"setuptools": "81"}


def test_what_a_compiled_source_imports_may_be_for_the_compiler(audit, package):  # noqa: F811
    package("app", {"app/x.abi3.so": linked_elf(), "app/x.py": "import cython"}, code="import app.x")
    assert verdicts(audit.packages("app==1")) == {}


def test_a_name_that_is_put_into_a_module_later_is_not_missing(audit, package):  # noqa: F811
    files = {"lib/a.py": "", "lib/a.pyi": "class Made: ...", "lib/b.py": "def add(x):\n    setattr(b, x, 1)"}
    package("lib", files)
    package("app", code="from lib.a import Made\nfrom lib.b import Made")
    assert verdicts(audit.packages("app==1", "lib==1")) == {}


@pytest.mark.parametrize(
    ("code", "lacking", "having"),
    [
        ("def f(x: int | None):\n    pass", "3.9", "3.10"),
        ("def scan():\n    importer.find_module(name).load_module(name)\nscan()", "3.12", "3.11"),
        ("def f(x):\n    match x:\n        case 1:\n            pass", "3.9", "3.10"),
        (
            "from dataclasses import dataclass\n@dataclass\nclass A:\n    n: int = 1\n"
            "@dataclass\nclass B:\n    a: A = A()",
            "3.11",
            "3.10",
        ),
    ],
)
def test_a_part_of_the_language_that_this_python_lacks(audit, package, code, lacking, having):  # noqa: F811
    package("app", code=code)
    package(
        "careful", code="from __future__ import annotations\ndef f(x: int | None):\n    case = 1\nmatch = 1"
    )
    assert verdicts(audit.packages("app==1", "careful==1", "--python", lacking)) == {"app": "blocked"}
    assert verdicts(audit.packages("app==1", "--python", having)) == {}


def test_a_source_that_compiles_is_blocked_by_its_python_files(audit, package):  # noqa: F811
    package("lib")
    for name, code in (("bad", "from lib import gone"), ("good", "import lib, good_cuda")):
        audit.sdist(name, "1", {"k.cu": "", f"{name}/__init__.py": code})
    assert verdicts(audit.packages("bad==1", "good==1", "lib==1")) == {"bad": "blocked", "good": "unknown"}


def test_a_source_that_compiles_brings_only_the_modules_that_it_names(audit, package):  # noqa: F811
    audit.sdist("ext", "1", {"k.c": "", "setup.py": "setup(ext_modules=[Extension('fast', ['k.c'])])"})
    package("good", code="import fast")
    package("bad", code="import absent")
    assert verdicts(audit.packages("ext==1", "good==1", "bad==1")) == {"ext": "unknown", "bad": "blocked"}


def test_a_module_may_come_from_a_finder_that_its_package_adds(audit, package):  # noqa: F811
    package("lib", {"lib/_build.py": "sys.meta_path.append(finder)"}, code="from . import _build")
    package("app", code="from lib.made import x\nfrom lib import y")
    assert verdicts(audit.packages("app==1", "lib==1")) == {}


def test_a_plugin_that_nothing_imports_needs_no_host(audit, package):  # noqa: F811
    package("plot-inline", code="import plot")
    package("shell", requires=["plot-inline"])
    assert verdicts(audit.packages("shell==1")) == {}
    assert verdicts(audit.packages("plot-inline==1")) == {"plot-inline": "blocked"}


def test_a_pin_replaces_the_setuptools_that_venv_brings(audit, package):  # noqa: F811
    package("setuptools", version="82")
    package("app", code="import pkg_resources", requires=["setuptools"])
    assert verdicts(audit.packages("app==1", "--python", "3.11")) == {"app": "limited"}
    assert verdicts(audit.packages("app==1", "setuptools==82", "--python", "3.11")) == {"app": "blocked"}


def test_a_library_that_an_extension_links_to_may_be_the_one_for_numpy_1(audit, package):  # noqa: F811
    helper = linked_elf(strings=["numpy.core._multiarray_umath"])
    package("app", {"app/x.abi3.so": linked_elf(needs=["libhelper.so"]), "app/libhelper.so": helper})
    package("numpy", version="2.1.0")
    assert verdicts(audit.packages("app==1", "numpy==2.1.0")) == {"app": "blocked"}


@pytest.mark.parametrize(("handler", "verdict"), [("pass", "limited"), ("raise", "blocked")])
def test_a_package_may_do_without_its_extension_for_numpy_1(audit, package, handler, verdict):  # noqa: F811
    files = {"app/x.abi3.so": linked_elf(strings=["numpy.core._multiarray_umath"])}
    package("app", files, code=f"try:\n    from . import x\nexcept ImportError:\n    {handler}")
    package("numpy", version="2.1.0")
    assert verdicts(audit.packages("app==1", "numpy==2.1.0")) == {"app": verdict}


def test_an_old_pybind11_misreads_the_arrays_of_numpy_2(audit, package):  # noqa: F811
    package("app", {"app/x.abi3.so": linked_elf(strings=["numpy.core.multiarray"])})
    package("rust", {"rust/x.abi3.so": linked_elf(strings=["none was setnumpy.core.multiarray"])})
    for version, expected in (("1.26.4", {}), ("2.1.0", {"app": "limited"})):
        package("numpy", version=version)
        assert verdicts(audit.packages("app==1", "rust==1", f"numpy=={version}")) == expected


def test_what_a_source_tells_the_index_is_no_sign_of_a_build_for_cuda(audit):
    told = 'description="Reads nvidia-smi", keywords=["cuda"], '
    told += 'classifiers=["Environment :: GPU :: NVIDIA CUDA :: 12"]'
    audit.sdist("app", "1", {"setup.py": f"setup({told})"})
    assert verdicts(audit.packages("app==1")) == {}


def test_numpy_2_s_module_is_found_where_msvc_puts_it(audit, package):  # noqa: F811
    strings = ["\1numpy._core._multiarray_umath", "numpy.core._multiarray_umath"]
    package("app", {"app/x.pyd": linked_pe(strings=strings)}, tag=WINDOWS)
    package("numpy", version="2.1.0", tag=WINDOWS)
    assert verdicts(audit.packages("app==1", "numpy==2.1.0", os="windows")) == {}


def test_a_package_may_name_nvidia_s_libraries_for_its_plugin(audit, package):  # noqa: F811
    package("app", requires=[f'{each}; extra == "cuda"' for each in ("plugin", "nvidia-cudnn-cu12>=8.9")])
    package("plugin", {"plugin/k.so": linked_elf("sm_75")})
    for major, expected in ((8, {}), (9, {"app": "limited"})):
        package("nvidia-cudnn-cu12", {f"n/libcudnn_ops.so.{major}": linked_elf("sm_75")}, f"{major}.99")
        assert verdicts(audit.packages("app[cuda]==1", f"nvidia-cudnn-cu12=={major}.99")) == expected
    assert verdicts(audit.packages("app==1")) == {}


def test_a_plugin_with_gpu_code_must_be_of_a_release_that_the_extras_allow(audit, package):  # noqa: F811
    package("app", requires=['app-cuda==1; extra == "cuda"'])
    for version, expected in (("1", {}), ("2", {"app-cuda": "blocked"})):
        package("app-cuda", {"app_cuda/k.so": linked_elf("sm_75")}, version)
        assert verdicts(audit.packages("app==1", f"app-cuda=={version}")) == expected


def test_an_older_nccl_for_another_cuda_may_overwrite_torch_s(audit, package):  # noqa: F811
    files = {"nvidia/nccl/lib/libnccl.so.2": linked_elf("sm_75")}
    audit.catalogued("torch", "2.14.1", ["nvidia-nccl-cu13"])
    package("nvidia-nccl-cu13", files, "2.98")
    for version, expected in (("2.97", {"nvidia-nccl-cu12": "limited"}), ("2.99", {})):
        package("nvidia-nccl-cu12", files, version)
        assert verdicts(audit.packages("torch==2.14.1", f"nvidia-nccl-cu12=={version}")) == expected


def test_torch_needs_an_nvjitlink_as_new_as_its_cuda(audit, package):  # noqa: F811
    audit.catalogued("torch", "2.1.2", ["nvidia-cusparse-cu12"])
    audit.catalogued("nvidia-cusparse-cu12", "12.1.0.106")
    for version, expected in (("12.0.140", {"torch": "blocked"}), ("12.1.105", {})):
        package("nvidia-nvjitlink-cu12", version=version)
        assert verdicts(audit.packages("torch==2.1.2", f"nvidia-nvjitlink-cu12=={version}")) == expected


def test_a_build_for_windows_with_an_extra_for_cuda_needs_gpu_code(audit, package):  # noqa: F811
    for name in ("flow", "flow-cpu", "tensorflow"):  # the last has a library entry
        package(name, requires=['nvidia-cudnn-cu12==9.3.0.75; extra == "and-cuda"'], tag=WINDOWS)
    found = verdicts(audit.packages("flow==1", "flow-cpu==1", "tensorflow==1", os="windows"))
    assert found == {"flow": "blocked", "tensorflow": "blocked"}


def test_a_source_that_cupy_compiles_raises_no_doubt(audit, package):  # noqa: F811
    for name, call in (("app", "cupy.RawModule"), ("other", "load_cuda")):
        package(name, {f"{name}/k.cu": ""}, code=f"def f():\n    {call}('k.cu')")
    assert verdicts(audit.packages("app==1", "other==1")) == {"other": "unknown"}


def test_an_executable_stack_is_noted(audit, package):  # noqa: F811
    for name, flags in (("old", 7), ("new", 6)):
        package(name, {f"{name}/x.abi3.so": linked_elf(stack_flags=flags)}, code="from . import x")
    text = audit.text("old==1", "new==1", "--gpu", "T4")
    assert "Note on old 1: x.abi3.so needs an executable stack" in text
    assert (text.count("Note on"), audit.status) == (1, 0)


def test_the_binary_that_opens_cudnn_must_look_in_its_wheel(audit, package):  # noqa: F811
    main = linked_elf("sm_75", needs=["libopener.so"], run_path=["$ORIGIN/../nvidia/cudnn/lib"])
    for version, folder in (("1", "cuda_runtime"), ("2", "cudnn")):
        opener = linked_elf(strings=["libcuda.so.1"], run_path=[f"$ORIGIN/../nvidia/{folder}/lib"])
        files = {"app/libmain.so": main, "app/libopener.so": opener}
        package("app", files, version, requires=['nvidia-cudnn-cu12==9.93.0.75; extra == "cuda"'])
    package("nvidia-cudnn-cu12", {"nvidia/libcudnn_ops.so.9": linked_elf("sm_75")}, "9.93.0.75")
    packages = audit.packages("app[cuda]==1")
    assert (verdicts(packages), packages["app"]["pins"]) == ({"app": "limited"}, {"app": "2"})
    assert verdicts(audit.packages("app[cuda]==2")) == {}


@pytest.mark.parametrize(("start", "verdict"), [("hook.pth", "clear"), ("hook.txt", "blocked")])
def test_a_hook_may_serve_another_package_s_subpackage(audit, project, start, verdict):
    project.wheel("lib", "1", files={"lib/cuda/__init__.py": ""})
    files = {start: "import hook", "hook/lib/cuda/__init__.py": "", "hook/lib/cuda/new.py": ""}
    project.wheel("hook", "1", files=files)
    project.wheel("app", "1", "import lib.cuda.new", ["lib", "hook"])
    assert audit.packages("app")["app"]["verdict"] == verdict


def test_a_module_may_lie_elsewhere_than_in_a_file_of_its_name(audit, package):  # noqa: F811
    files = {"lib/made.pyi": "", "lib/graph/__init__.py": "from .dag import *", "lib/graph/dag.py": ""}
    package("lib", files, code="from .graph import *")
    package("parts", {"shell/packages/buried/__init__.py": ""})
    package("app", code="import lib.made, buried\nfrom lib import dag", requires=["lib", "parts"])
    assert verdicts(audit.packages("app==1")) == {}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import addon, jit", {"addon": "blocked", "jit": "unknown"}),
        ("def f():\n    import addon, jit", {"addon": "blocked", "jit": "unknown"}),
        (
            "try:\n    import addon, jit\nexcept ImportError:\n    pass",
            {"addon": "limited", "jit": "limited"},
        ),
    ],
)
def test_a_dependency_that_nothing_is_sure_to_use_only_limits(audit, package, code, expected):  # noqa: F811
    package("lib")
    package("addon", code="from lib import gone", requires=["lib"])
    package("jit", {"jit/kernel.cu": ""}, code="compile('kernel.cu')")
    package("app", code=code, requires=["addon", "jit"])
    assert verdicts(audit.packages("app==1")) == expected
    assert verdicts(audit.packages("app==1", "addon", "jit")) == {"addon": "blocked", "jit": "unknown"}


def test_a_package_in_a_namespace_is_no_top_level_module(audit, package):  # noqa: F811
    package("index", {"llama_index/llms/openai/__init__.py": ""})
    package("app", code="import openai", requires=["index"])
    assert verdicts(audit.packages("app==1")) == {"app": "blocked"}


class TestWhatTheUserAsksForIsNeverIdle:
    @pytest.fixture(autouse=True)
    def addon(self, package):  # noqa: F811
        package("lib")
        package("addon", code="from lib import gone", requires=["lib"])
        package("tool", requires=["addon"])

    def test_by_a_folder(self, audit, project):
        project.write(
            "own/pyproject.toml", '[project]\nname = "own"\nversion = "1"\ndependencies = ["addon"]'
        )
        project.write("own/own/__init__.py", "")
        project.write("own/train.py", "import addon")
        assert verdicts(audit.packages(project.write("r.txt", "-e ./own"))) == {"addon": "blocked"}

    def test_by_a_package_without_code(self, audit, project):
        rewrite(project.wheel("bundle", "1", requires=["addon"]), keep=lambda path: ".dist-info/" in path)
        assert verdicts(audit.packages("bundle")) == {"addon": "blocked"}

    def test_by_a_lock_that_does_not_tell(self, audit, project):
        lines = ['lock-version = "1.0"']
        for wheel in project.wheels.glob("*.whl"):
            sha256 = hashlib.sha256(wheel.read_bytes()).hexdigest()
            lines += ["[[packages]]", f'name = "{wheel.name.partition("-")[0]}"', 'version = "1"']
            lines += [f'wheels = [{{ url = "{wheel.as_uri()}", hashes.sha256 = "{sha256}" }}]']
        assert verdicts(audit.packages(project.write("pylock.toml", "\n".join(lines)))) == {
            "addon": "blocked"
        }

    @pytest.mark.skipif(sys.platform != "linux", reason="it is audited for Linux")
    def test_by_the_installer_s_mark(self, audit, project):
        site = site_packages(make_environment(project.root / "env", pip=False))
        for wheel in project.wheels.glob("*.whl"):
            shutil.unpack_archive(wheel, site, "zip")
        assert verdicts(audit.packages("env")) == {"addon": "limited"}
        (site / "addon-1.dist-info" / "REQUESTED").touch()
        assert verdicts(audit.packages("env")) == {"addon": "blocked"}

    def test_a_fix_of_a_lock_names_no_more_than_the_project_did(self, audit, project):
        audit.kernels("kern", "1", "sm_75")
        audit.kernels("kern", "2", "sm_80")
        project.write("pyproject.toml", APP.replace('"plain"', '"tool", "kern==2"'))
        lock(project)
        packages = audit.packages(".")
        assert (packages["addon"]["verdict"], packages["kern"]["pins"]) == ("limited", {"kern": "1"})

    def test_a_library_whose_functions_are_not_read_may_need_it(self, audit, package):  # noqa: F811
        package("vllm", {"vllm/_C.so": library("sm_75")}, "0.99", requires=["addon"])
        assert verdicts(audit.packages("vllm==0.99")) == {"addon": "unknown"}
