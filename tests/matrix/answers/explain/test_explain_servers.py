"""Logs of vLLM, Ollama and ComfyUI: notices that do no harm, and advice that their users can follow."""

import pytest

from gpumatrix._answers.explain import explain_text

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
FLASH_NOTICE = (
    "ERROR 09-16 17:46:22 [fa_utils.py:57] Cannot use FA version 2 is not supported due to "
    "FA2 is only supported on devices with compute capability >= 8\n"
)
BF16_NOTICE = (
    "WARNING Your device 'Tesla T4' (with compute capability 7.5) doesn't support torch.bfloat16. "
    "Falling back to torch.float16 for compatibility.\n"
)
SUMMARY = "RuntimeError: Engine core initialization failed. See root cause above.\n"
OLLAMA = 'level=INFO source=server.go:1289 msg="llama runner started in 43.46 seconds"\n'
FLASH_3 = (
    "CUDA error (/w/xformers/third_party/flash-attention/hopper/flash_fwd_launch_template.h:188): "
    "invalid argument"
)


def test_a_healthy_start_on_an_old_card_is_no_fault():
    findings = explain_text(BF16_NOTICE + FLASH_NOTICE + "Application startup complete.")
    assert {finding.confidence for finding in findings} == {"possible"}


@pytest.mark.parametrize(
    ("error", "kinds"),
    [
        ("ValueError: No available memory for the cache blocks.\n", ["out-of-memory"]),
        ("KeyError: 'layers.62.mlp.down_proj.weight'\n", []),
    ],
)
def test_a_notice_is_not_the_cause_of_a_later_error(error, kinds):
    assert [finding.kind for finding in explain_text(FLASH_NOTICE + error + SUMMARY, cc="7.5")] == kinds


def test_falling_back_to_the_cpu_is_still_a_fault():
    [finding] = explain_text(f"{NO_KERNEL}, falling back to CPU", cc="6.1")
    assert finding.confidence == "likely"


@pytest.mark.parametrize(("cc", "packages"), [("12.0", ["xformers"]), ("9.0", [])])
def test_a_refused_hopper_kernel_counts_only_on_other_cards(cc, packages):
    assert [finding.package for finding in explain_text(FLASH_3, cc=cc)] == packages


def test_ollama_s_user_is_not_sent_to_a_python():
    [finding] = explain_text(OLLAMA + "CUDA driver version is insufficient for CUDA runtime version")
    assert finding.confirm == "nvidia-smi"
    assert "release of ollama" in finding.fix


def test_ollama_is_known_by_its_server_s_lines():
    [finding] = explain_text(f"{OLLAMA}ggml_cuda_compute_forward: SCALE failed\n{NO_KERNEL}", cc="6.1")
    assert finding.package == "ollama"


@pytest.mark.parametrize(("folder", "is_embedded"), [("python_embeded", True), ("venv", False)])
def test_an_embedded_python_needs_its_own_pip(folder, is_embedded):
    frame = rf'File "D:\ComfyUI\{folder}\Lib\site-packages\torch\cuda\__init__.py", line 3, in _lazy_init'
    [finding] = explain_text(f"{frame}\nAssertionError: Torch not compiled with CUDA enabled", cc="8.6")
    assert ("python.exe -m pip" in finding.fix) == is_embedded


def test_a_wrong_build_of_the_right_version_is_installed_again():
    packages = {"torch": "2.9.0+cu130", "torchvision": "0.24.0"}
    [finding] = explain_text("RuntimeError: operator torchvision::nms does not exist", packages=packages)
    assert "--force-reinstall torchvision==0.24.0" in finding.fix
