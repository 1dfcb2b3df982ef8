"""Faults that only running code shows."""

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpumatrix._compat.loading.faults import faults
from tests.matrix.answers.audit.test_loading import package, verdicts  # noqa: F401
from tests.support.binaries import library


@pytest.mark.parametrize("fault", faults(), ids=lambda fault: fault.package)
def test_an_entry_can_match(fault):
    assert all(name == canonicalize_name(name) for name in (fault.package, fault.needs))
    assert len(SpecifierSet(fault.versions)) and bool(fault.needs) == bool(len(SpecifierSet(fault.specifier)))
    assert fault.needs or fault.without or fault.below_cc or fault.os in ("linux", "windows", "wsl")
    assert not fault.beside or (name := Requirement(fault.beside).name) == canonicalize_name(name)
    assert fault.loses or not fault.only_users


def test_a_fault_holds_for_its_releases_beside_the_other_s(audit, package):  # noqa: F811
    for version in ("0.8.2", "0.8.3"):
        package("kornia", version=version)
    for version in ("2.1.2", "2.2.2"):
        audit.catalogued("torch", version)
    kornia = audit.packages("kornia==0.8.3", "torch==2.1.2")["kornia"]
    assert kornia["verdict"] == "blocked" and kornia["pins"]
    for pins in (["kornia==0.8.2", "torch==2.1.2"], ["kornia==0.8.3", "torch==2.2.2"], ["kornia==0.8.3"]):
        assert verdicts(audit.packages(*pins)) == {}


def test_a_default_back_end_may_be_absent(audit, package):  # noqa: F811
    package("keras", version="3.6.0")
    package("tensorflow-cpu", {"tensorflow/__init__.py": ""})
    keras = audit.packages("keras==3.6.0")["keras"]
    assert keras["verdict"] == "limited" and "KERAS_BACKEND" in keras["why"]
    assert verdicts(audit.packages("keras==3.6.0", "tensorflow-cpu==1")) == {}


def test_torch_load_at_import_is_a_doubt_from_torch_2_6_on(audit, package):  # noqa: F811
    package("app", code="import torch\ntable = torch.load(path)")
    package("careful", code="import torch\ntable = torch.load(path, weights_only=False)")
    package("later", code="import torch\ndef read():\n    return torch.load(path)")
    for version, expected in (("2.5.1", {}), ("2.6.0", {"app": "unknown"})):
        audit.catalogued("torch", version)
        assert verdicts(audit.packages("app==1", "careful==1", "later==1", f"torch=={version}")) == expected


def test_a_fault_may_need_a_third_package_in_some_versions(audit, package):  # noqa: F811
    package("yolov5", version="7.0.14")
    audit.catalogued("torch", "2.6.0")
    assert verdicts(audit.packages("yolov5==7.0.14", "torch==2.6.0")) == {}
    for version, expected in (("8.3.161", {}), ("8.3.162", {"yolov5": "limited"})):
        package("ultralytics", version=version)
        assert (
            verdicts(audit.packages("yolov5==7.0.14", "torch==2.6.0", f"ultralytics=={version}")) == expected
        )


def test_a_fault_may_hold_below_a_capability(audit, package):  # noqa: F811
    package("auto-gptq", version="0.7.1")
    assert verdicts(audit.packages("auto-gptq==0.7.1", gpu="T4")) == {"auto-gptq": "limited"}
    assert verdicts(audit.packages("auto-gptq==0.7.1", gpu="A100")) == {}


def test_a_fault_may_hold_on_one_system(audit, package):  # noqa: F811
    package("jaxlib", version="0.4.30", tag="py3-none-any")
    for os, expected in (("windows", {"jaxlib": "limited"}), ("wsl", {}), ("linux", {})):
        assert verdicts(audit.packages("jaxlib==0.4.30", os=os)) == expected


def test_a_lost_module_blocks_its_importers_and_limits_those_with_such_a_part(audit, package):  # noqa: F811
    files = {"mmcv/__init__.py": "", "mmcv/ops.py": "nms = 1", "mmcv/opsin.py": ""}
    package("mmcv-lite", files, "2.1.0")
    package("whole", code="from mmcv import ops")
    package("part", {"part/heads.py": "from mmcv.ops import nms"})
    package("other", code="import mmcv.opsin")
    pins = ("mmcv-lite==2.1.0", "whole==1", "part==1", "other==1")
    assert verdicts(audit.packages(*pins)) == {"whole": "blocked", "part": "limited"}
    package("app", requires=["part"])
    assert verdicts(audit.packages("mmcv-lite==2.1.0", "app==1")) == {}
    package("mmcv", files, "2.1.0")
    assert not {"whole", "part"} & verdicts(audit.packages(*pins, "mmcv==2.1.0")).keys()


def test_a_lost_function_counts_against_its_users_alone(audit, package):  # noqa: F811
    package("torchaudio", version="2.9.1", code="def save(): pass\ndef resample(): pass")
    package("writer", code="from torchaudio import save", requires=["torchaudio"])
    package("filter", code="from torchaudio import resample", requires=["torchaudio"])
    package("casual", code="from torchaudio import save")
    package("torchcodec")
    pins = ("torchaudio==2.9.1", "writer==1", "filter==1", "casual==1")
    assert verdicts(audit.packages(*pins)) == {"writer": "limited"}
    assert verdicts(audit.packages(*pins, "torchcodec==1")) == {}


def test_a_library_that_cannot_start_gets_the_blame_for_its_demand(audit, package):  # noqa: F811
    package("vllm", {"vllm/_C.so": library("sm_75")}, "0.9.99")
    for version, expected in (("4.53.3", {}), ("4.54.0", {"vllm": "blocked"})):
        package("transformers", version=version)
        assert verdicts(audit.packages("vllm==0.9.99", f"transformers=={version}", gpu="T4")) == expected


def test_flashinfer_refuses_volta(audit, package):  # noqa: F811
    package("flashinfer-python", version="0.6.3")
    for gpu, verdict in (("V100", "blocked"), ("T4", "unknown")):
        assert verdicts(audit.packages("flashinfer-python==0.6.3", gpu=gpu)) == {"flashinfer-python": verdict}


@pytest.mark.parametrize(
    ("name", "faulty", "sound", "beside"),
    [
        ("cuda-python", "11.8.5.post1", "11.8.6", "nvidia-cuda-nvrtc-cu11==11.8.89"),
        ("cuda-python", "12.6.2.post1", "12.8.0", "nvidia-cuda-nvrtc-cu12==12.4.127"),
        ("deepfilternet", "0.1.10", "0.1.8", "torchaudio==2.3.1"),
        ("lightgbm", "3.3.5", "4.0.0", "numpy==1.24.3"),
        ("tensorflow-probability", "0.23.0", "0.24.0", "tensorflow==2.16.1"),
        ("tensorflow-probability", "0.14.0", "0.13.0", "tensorflow==2.16.1"),
        ("torchmetrics", "0.5.1", "0.5.0", "transformers==4.9.2"),
        ("torchmetrics", "1.3.0.post0", "1.3.1", "transformers==4.2.0"),
    ],
)
def test_a_fault_ends_at_its_bound(audit, package, name, faulty, sound, beside):  # noqa: F811
    other, other_version = beside.split("==")
    package(other, version=other_version)
    for version, expected in ((faulty, "limited"), (sound, None)):
        package(name, version=version)
        assert verdicts(audit.packages(f"{name}=={version}", beside)).get(name) == expected


def test_an_older_torchaudio_needs_soundfile_for_those_who_load(audit, package):  # noqa: F811
    for version in ("2.0.2", "2.1.0"):
        package("torchaudio", version=version, code="def load(): pass")
    package("reader", code="from torchaudio import load", requires=["torchaudio"])
    package("soundfile")
    assert verdicts(audit.packages("torchaudio==2.1.0", "reader==1")) == {"reader": "limited"}
    assert verdicts(audit.packages("torchaudio==2.1.0", "reader==1", "soundfile==1")) == {}
    assert verdicts(audit.packages("torchaudio==2.0.2", "reader==1")) == {}
