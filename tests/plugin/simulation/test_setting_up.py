"""The environment of a simulation: what it needs, what it hides, and what it leaves alone."""

import os
import shutil
import subprocess
import sys

import pytest

from pytest_gpumatrix._emulation import EmulationError, Watch, parse_profile
from pytest_gpumatrix._simulation import obstacle, simulating
from tests.support.driver import H100
from tests.support.simulated import START, simulate

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="simulation needs Linux and a C compiler"
)

T4 = parse_profile("T4")


def output_of(code, environment):
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip()


def test_the_machines_own_driver_is_never_loaded(cards, fake_driver_folder):
    cards(H100, H100)
    code = f"""
        names = ["libcuda.so", "libcuda.so.1", "libnvidia-ml.so.1"]
        names.append({str(fake_driver_folder / "libcuda.so.1")!r})
        drivers = [CDLL(name, mode) for name in names for mode in (0, os.RTLD_DEEPBIND)]
        answer = {{(call(driver.cuInit, 0), get(driver.cuDeviceGetCount)) for driver in drivers}}
        answer = answer, {str(fake_driver_folder)!r} in open("/proc/self/maps").read()
    """
    assert simulate("T4", code, CUDA_VISIBLE_DEVICES="1").answer == ({(0, 1)}, False)


def test_a_run_that_lost_the_simulated_driver_does_not_go_on_with_the_real_one(cards):
    cards(H100)
    code = """
        os.environ["LD_PRELOAD"] = os.environ["LD_PRELOAD"].split(":")[0]
        answer = subprocess.call("true")
    """
    answer, seen = simulate("T4", code)
    assert answer == 127
    assert "lost the simulated card" in seen.doubts[0]


@pytest.mark.parametrize("environment", [{}, {"PYTHONPATH": "/their/own"}])
def test_a_child_with_an_environment_of_its_own_shares_the_card(environment):
    child = f"{START}\nprint([get('cudaMalloc', 8 * GIB), os.environ['PYTHONPATH']])"
    code = f"""
        get("cudaMalloc", 8 * GIB)
        answer = eval(subprocess.check_output([sys.executable, "-S", "-c", {child!r}], env={environment}))
    """
    status, path = simulate("T4", code).answer
    startup, *theirs = path.split(":")
    assert (status, os.path.basename(startup), theirs) == (-2, "startup", [*environment.values()])


def test_nvidia_smi_speaks_of_the_simulated_card_and_changes_nothing():
    code = """
        questions = [
            "--query-gpu=count,name,compute_cap --format=csv,noheader",
            "-i 0 --query-gpu=memory.total --format=csv",
            "-i 0 --query-gpu=memory.total --format=csv,noheader,nounits",
            "-L",
            "-pm 1",
            "--query-gpu=power.draw --format=csv",
        ]
        answer = [subprocess.getstatusoutput(f"nvidia-smi {question}") for question in questions]
    """
    answer, seen = simulate("T4", code)
    assert answer[:3] == [(0, "1, Tesla T4, 7.5"), (0, "memory.total [MiB]\n15360 MiB"), (0, "15360")]
    assert answer[3][1].startswith("GPU 0: Tesla T4 (UUID: GPU-")
    assert answer[4:] == [(1, doubt) for doubt in seen.doubts]
    assert "`nvidia-smi -pm 1`" in seen.doubts[0]


def test_a_program_that_is_built_during_the_run_can_link_against_the_driver(tmp_path):
    (tmp_path / "main.c").write_text("int cuInit(int); int main(void) { return cuInit(0); }")
    subprocess.run(
        "cc main.c -lcuda && ./a.out", shell=True, cwd=tmp_path, env=simulating(T4, os.environ), check=True
    )


def test_a_program_may_hide_the_card_from_itself():
    code = "os.environ['CUDA_VISIBLE_DEVICES'] = ''; answer = get('cudaGetDeviceCount')"
    assert simulate("T4", code).answer == -100


def test_the_probe_finds_the_simulated_card_and_the_profile_is_in_force(cards):
    cards(H100)
    code = (
        "import os; from pytest_gpumatrix._core.hardware import probe;"
        "from pytest_gpumatrix._emulation import from_variable, prove_loaded;"
        "profile = from_variable(os.environ['GPUMATRIX_PROFILE']); prove_loaded(profile);"
        "print(profile.simulated, probe().hardware)"
    )
    assert output_of(code, simulating(T4, os.environ)) == "True Tesla T4 (turing 7.5, 15 GiB)"


def test_compilers_get_caches_of_their_own_and_the_users_paths_stay():
    theirs = {"TRITON_CACHE_DIR": "/mine", "PYTHONPATH": "/a:/b", "LD_PRELOAD": "/c.so"}
    environment = simulating(T4, theirs)
    assert environment["TRITON_CACHE_DIR"] == f"{os.environ['GPUMATRIX_CACHE']}/simulated/sm_75/triton"
    assert environment["PYTHONPATH"].endswith("startup:/a:/b")
    assert environment["LD_PRELOAD"].endswith("libcuda.so.1:/c.so")
    assert simulating(T4, environment) == environment


def test_a_cache_folder_may_have_a_space_in_its_name(monkeypatch, tmp_path):
    simulating(T4, {})
    shutil.copytree(os.environ["GPUMATRIX_CACHE"], tmp_path / "my cache", symlinks=True)
    monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path / "my cache"))
    with Watch.start() as watch:
        for environment in (simulating(T4, os.environ, watch), simulating(T4, os.environ)):
            assert output_of(f"{START}\nprint(multiply())", environment) == "0"


def test_a_profile_must_name_a_card():
    with pytest.raises(EmulationError, match=r"name a card, such as T4\+no-prefetch"):
        simulating(parse_profile("no-prefetch"), {})


def test_each_obstacle_is_one_line_with_its_remedy(monkeypatch, tmp_path):
    torch = tmp_path / "torch"
    (torch / "lib").mkdir(parents=True)
    (torch / "__init__.py").write_text("raise SystemExit('it must not be imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "has a build without CUDA; install" in obstacle(sys.executable)
    (torch / "lib/libtorch_cuda.so").touch()
    assert obstacle(sys.executable) is None
    assert "cannot ask" in obstacle(tmp_path / "no-python")
    monkeypatch.setenv("CC", "no-such-compiler")
    assert "install gcc" in obstacle()
    monkeypatch.setattr(sys, "platform", "win32")
    assert "run it in WSL" in obstacle()
