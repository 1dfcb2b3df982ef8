import pytest
from packaging.version import Version

from gpumatrix._base.config.reader import load_config
from gpumatrix._compat.catalogue.lookup import builds
from pytest_gpumatrix._core.capability import TYPICAL
from tests.support.fits import runs


@pytest.mark.parametrize("package", ["torch", "bitsandbytes"])
def test_the_stack_for_old_cards_has_the_newest_release_with_kernels_for_both(package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [stack] = load_config().select(["maxwell-pascal"])
    fitting = [
        build.version
        for build in builds(package)
        if (build.os, build.index) == ("linux", "pypi")
        and all(runs(build, TYPICAL[arch], cuda="12.6") == "native" for arch in ("maxwell", "pascal"))
    ]
    assert f"{package}=={max(fitting, key=Version)}" in stack.packages
