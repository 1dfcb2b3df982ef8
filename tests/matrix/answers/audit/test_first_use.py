"""What fails only once a package's functions are called."""

import time

import pytest

from gpumatrix._binaries.linkage.calls import calls_in
from gpumatrix._binaries.linkage.layout import Layout
from gpumatrix._binaries.linkage.uses import Module
from tests.matrix.answers.audit.test_loading import package, verdicts  # noqa: F401

LIB = {
    "lib/core.py": "def load(path, token=None): ...\ndef anything(**options): ...\n"
    "class Base:\n    def __init__(self, model): ...\n    @classmethod\n    def make(cls, size): ...\n"
    "class Child(Base):\n    pass\n@dataclass\nclass Config:\n    size: int\n"
    "@checked\ndef renamed(new): ...\n@checked\ndef strict(new): ...\n@foreign\ndef wrapped(new): ...\n"
    "from .helpers import checked",
    "lib/odd.py": "import socket\nfrom .core import Base\nfrom .ring import *\n"
    "class socket(socket.socket):\n    pass\n"
    "class Later(Base):\n    async def make(self, width): ...\n"
    "class Either(Base):\n    if new:\n        def __init__(self, tokenizer): ...\n"
    "class Made(metaclass=Meta):\n    def __init__(self): ...\nclass Heir(Made):\n    pass\n"
    "def twice(): ...\nif new:\n    def twice(x): ...\ndef größe(a, /, *, höhe): ...",
    "lib/ring.py": "from .odd import *",
    "lib/helpers.py": "def checked(function):\n    options.pop('old')",
}
FAILING = [
    "def f():\n    return lib.gone()",
    "def f():\n    from lib import gone",
    "def f(images):\n    for each in images:\n        if each.wide:\n            each.resize(lib.GONE)",
    "class A:\n    def f(self):\n        with open(x) as file:\n            lib.gone(file)",
    "def f():\n    try:\n        lib.gone()\n    except OSError:\n        raise Error",
    "def f():\n    try:\n        lib.gone()\n    except NotFound:\n        return None",
    "def f():\n    lib.load(path, use_token=True)",
    "def f():\n    lib.core.load(g(token=1), use_token=True)",
    "from lib import load\ndef f():\n    load(path, use_token=True)",
    "def f():\n    try:\n        import audio\n    except ImportError:\n        raise Error\n    lib.gone()",
    "def f():\n    lib.Child(tokenizer=1)",
    "def f():\n    lib.Child.make(width=1)",
    "def f():\n    lib.strict(older=1)",
    "class A(lib.Base):\n    def __init__(self):\n        super().__init__(model=1, tokenizer=2)",
    "async def f():\r\n\tawait lib.ring.größe(1, länge=2)",
    "if a == b.__version__:\n    pass\ndef f():\n    if a:\n        lib.gone()",
]
WORKING = [
    "def f():\n    lib.ring.größe(1, höhe=2), lib.ring.socket(family=1)",
    "def f():\n    lib.odd.Later.make(a, width=1)",
    "def f():\n    lib.odd.Either(tokenizer=1)",
    "def f():\n    lib.odd.Heir(x=1)",
    "def f():\n    lib.odd.twice(x=1)",
    "lib.load = wrap(lib.load)\ndef f():\n    lib.load(use_token=1)",
    "def f():\n    if LIB_1_10:\n        lib.gone()",
    "def f():\n    if six.PY2:\n        lib.gone()",
    "def f():\n    if not IS_OLD_LIB: return\n    lib.gone()",
    "def f():\n    match version:\n        case 1:\n            lib.gone()",
    "def f():\n    old = hasattr(lib, name)\n    if old:\n        lib.gone()",
    "major, minor = parse(other.__version__)\ndef f():\n    if major < 2:\n        lib.gone()",
    "def f(all):\n    return [lib.gone for lib in all]",
    "def f(all):\n    all.sort(key=lambda lib: lib.gone)",
    "def f():\n    with a() as lib, b() as c:\n        lib.gone()",
    "async def f(all):\n    async for lib in all:\n        lib.gone()",
    "def f():\n    if self.ready and (lib := find()):\n        lib.gone()",
    "def f():\n    found: lib.Gone = 1",
    "def f():\n    raise NotImplementedError\n    lib.gone()",
    "def f():\n    lib.load(g(use_token=1), token=lambda a, b=1: a)",
    "def f():\n    lib.anything(x=1), lib.Config(x=1), lib.renamed(old=1), lib.wrapped(x=1)",
    "def f():\n    try:\n        lib.gone()\n    except AttributeError:\n        pass",
    "def f():\n    try:\n        lib.load()\n    except AttributeError:\n        lib.gone()",
    "def f():\n    if hasattr(lib, name):\n        lib.gone()",
    "def f():\n    if version > new:\n        a\n    elif x:\n        b\n    else:\n        lib.gone()",
    "def f():\n    if not IS_OLD_LIB:\n        return\n    lib.gone()",
    "def f():\n    require_version(wanted)\n    lib.gone()",
    "def f():\n    return lib.gone() if is_old_available() else None",
    "def f(lib):\n    lib.gone()",
    "def f(all):\n    for lib in all:\n        lib.gone()",
    "lib.gone = 1\ndef f():\n    lib.gone()",
    "def f():\n    from optional import gone",
    "def f():\n    from annotationlib import get_annotations",
    "def f(layers):\n    if not layers:\n        return\n    lib.gone()",
    "def test_f():\n    lib.gone()",
]


@pytest.fixture
def lib(package):  # noqa: F811
    package("lib", LIB, code="from .core import *")
    package("optional")


def test_only_a_call_that_surely_fails_limits_its_package(audit, package, lib):  # noqa: F811
    codes = {f"p{number}": code for number, code in enumerate(FAILING + WORKING)}
    for name, code in codes.items():
        package(name, code=f"import lib\n{code}", requires=["lib"])
    packages = audit.packages("optional==1", *(f"{name}==1" for name in codes))
    assert {codes[name]: each for name, each in verdicts(packages).items()} == dict.fromkeys(
        FAILING, "limited"
    )
    assert "p0.f uses lib.gone, which lib 1 does not have" in packages["p0"]["why"]
    assert "p6.f passes use_token to lib.load, which in lib 1 has no such argument" in packages["p6"]["why"]
    assert packages["p3"]["lost"] == ["p3.A.f"]


def test_a_function_may_use_what_python_has_dropped(audit, package):  # noqa: F811
    package("app", code="def listen():\n    from distutils.version import LooseVersion")
    for python, expected in (("3.11", "clear"), ("3.12", "limited")):
        assert list(audit.verdicts("app==1", "--python", python).values()) == [expected]


@pytest.mark.parametrize(("now", "nearest"), [("1.1", "1.4.1"), ("1.20", "1.9.1")])
@pytest.mark.parametrize("code", ["from lib import name", "import lib\ndef f():\n    lib.name()"])
def test_the_fix_is_the_nearest_neighbour_with_the_name(audit, package, code, now, nearest):  # noqa: F811
    for minor in range(21 if now == "1.20" else 10):
        for version in (f"1.{minor}", f"1.{minor}.1"):
            package("lib", version=version, code="name = 1" * (4 <= minor <= 9))
    package("app", code=code, requires=["lib"])
    assert audit.packages("app==1", f"lib=={now}")["app"]["pins"] == {"lib": nearest}


@pytest.mark.parametrize(
    ("triton", "gpu", "verdict"),
    [
        ("3.3.1", "P40", "blocked"),
        ("3.3.1", "T4", "limited"),
        ("3.2.0", "T4", "clear"),
        ("3.3.1", "A100", "clear"),
    ],
)
def test_kernels_in_triton_have_its_limits(audit, package, triton, gpu, verdict):  # noqa: F811
    package("triton", version=triton, code="jit = 1")
    package("app", code="import triton\n@triton.jit\ndef kernel(): ...", requires=["triton"])
    package("tuned", code="import triton\n@triton.jit(debug=True)\ndef kernel(): ...", requires=["triton"])
    package("other", code="try:\n    import triton\nexcept ImportError:\n    pass", requires=["app"])
    packages = audit.packages("app==1", "tuned==1", "other==1", f"triton=={triton}", gpu=gpu)
    assert [packages[name]["verdict"] for name in ("app", "tuned", "other")] == [verdict, verdict, "clear"]


def test_a_known_fault_of_a_function_limits_its_callers(audit, package):  # noqa: F811
    package("torchaudio", version="2.9.1", code="save = 1")
    package(
        "app", code="import torchaudio\ndef write(path):\n    torchaudio.save(path)", requires=["torchaudio"]
    )
    app = audit.packages("app==1", "torchaudio==2.9.1")["app"]
    assert (app["verdict"], app["lost"]) == ("limited", ["what it does with torchaudio.save"])


def test_a_back_end_that_refuses_the_card_blocks_only_if_it_is_asked_for(audit, package):  # noqa: F811
    package("flashinfer-python", version="0.6.3")
    package("server", requires=["flashinfer-python"])
    for asked, verdict in (("flashinfer-python", "blocked"), ("server", "limited")):
        assert audit.packages(asked, gpu="V100")["flashinfer-python"]["verdict"] == verdict
    assert (
        audit.packages("server", "flashinfer-python", gpu="V100")["flashinfer-python"]["verdict"] == "blocked"
    )


def test_a_huge_module_takes_time_in_step_with_its_size():
    def seconds(size):
        functions = "".join(f"def f{number}():\n    lib.load(a=1)\n" for number in range(size))
        table = f"    lib.Row({'1, ' * 60}),\n" * size
        text = f"import lib\n{functions}def table():\n    return [{table}]"
        module, start = Module(Layout(["big.py"], lambda path: text), "big"), time.process_time()
        assert ("lib:load(a=)", "f0") in list(calls_in(module))
        return time.process_time() - start

    assert seconds(8000) < 32 * seconds(500)
