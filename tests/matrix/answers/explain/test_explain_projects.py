"""The project that a finding names where no library shows. The projects are invented."""

import pytest

from tests.support.explain import first

NO_NVCC = "CMake Error: No CMAKE_CUDA_COMPILER could be found."
NO_KERNEL = "no kernel image is available for execution on the device"


@pytest.mark.parametrize(
    "above",
    [
        r"D:\work\warpdrive>cmake -B build",
        r"(env) PS C:\Users\ann\warpdrive-main\build> cmake ..",
        "ann@box:~/git/warpdrive/build$ cmake ..",
        "[ann@box warpdrive]$ make",
        "-- Configuring /home/ann/warpdrive-1.2/lib/solver/CMakeLists.txt",
        "$ pip install --no-cache-dir warpdrive",
        "failed to run custom build command for `warpdrive v0.3.1`",
    ],
)
def test_a_prompt_a_path_or_an_installer_hints_at_the_project(above):
    assert first(f"{above}\n{NO_NVCC}") == ("compiler-missing", "warpdrive", "likely")


@pytest.mark.parametrize(
    "above",
    [
        r"C:\Users\ann>cmake -B build",
        "ann@box:~$ cmake ..",
        "-- Configuring /home/ann/src/CMakeLists.txt",
        "-- Found /usr/local/cuda/include/cuda.h",
        "-- Using /opt/miniconda3/envs/play/bin/python",
        "$ pip install -r requirements.txt",
    ],
)
def test_a_user_a_toolkit_or_an_environment_is_no_project(above):
    assert first(f"{above}\n{NO_NVCC}")[1] is None


@pytest.mark.parametrize(
    ("given", "package"),
    [
        (["warpdrive"], "warpdrive"),
        (["warpdrive", "cmake", "gcc"], "warpdrive"),
        (["cmake"], None),
        (["warpdrive", "hyperlane"], None),
    ],
)
def test_the_one_given_package_is_a_hint(given, package):
    assert first(NO_NVCC, packages=dict.fromkeys(given, "1.0")) == ("compiler-missing", package, "likely")


def test_a_known_program_that_the_log_mentions_is_a_hint():
    assert first(f"Starting hashcat\nok\nfailed: {NO_KERNEL}") == ("no-kernel-image", "hashcat", "likely")


@pytest.mark.parametrize(
    ("log", "package"),
    [
        (f"GPU 0: {NO_KERNEL}", None),
        (f"ann@box:~/warpdrive$ ./run\nGPU 0: {NO_KERNEL}", "warpdrive"),
        (f"ann@box:~/warpdrive$ python run.py\nGPU 0: {NO_KERNEL}", "torch"),
        (f"ann@box:~/warpdrive$ ./run\nRuntimeError: CUDA error: {NO_KERNEL}", "torch"),
    ],
)
def test_torch_is_assumed_only_on_a_sign_of_python_or_torch(log, package):
    assert first(log) == ("no-kernel-image", package, "likely")


@pytest.mark.parametrize(
    ("given", "package"),
    [(["mamba-ssm"], "mamba-ssm"), (["mamba-ssm", "torch"], "torch"), (["xgboost"], "torch")],
)
def test_torch_s_words_are_laid_on_an_extension_that_is_given_alone(given, package):
    log = f"RuntimeError: CUDA error: {NO_KERNEL}"
    assert first(log, packages=dict.fromkeys(given, "2.1")) == ("no-kernel-image", package, "likely")


def test_a_program_is_named_for_its_project():
    log = "ann@box:~/warpdrive$ ./main\nlibc.so.6: version `GLIBC_2.34' not found (required by ./main)"
    assert first(log) == ("glibc-too-old", "warpdrive", "likely")
