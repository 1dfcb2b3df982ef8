"""The one word that the rules give for a build on a card."""

from packaging.version import Version

from gpumatrix._compat import Host, runs_on


def runs(build, cc, cuda=None, driver=None):
    """`cuda` names the binary that is loaded, for a library with one for each CUDA release."""
    return runs_on(build, Host(cc, driver=driver and Version(driver), chosen_cuda=cuda)).runs
