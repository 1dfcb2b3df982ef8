import pytest

from pytest_gpumatrix._core.capability import CAPABILITIES
from pytest_gpumatrix._core.data_files import load_data
from pytest_gpumatrix._core.facts.cards import all_models, resolve_gpu

TYPED = {
    "3.0": ["GRID K520", "Quadro K5000", "gtx 860m kepler"],
    "3.5": ["GTX TITAN", "Titan Black", "Tesla K40m", "Quadro K6000", "GT 730 Kepler", "gt710"],
    "3.7": ["k80"],
    "5.0": ["GeForce GTX 750 Ti", "Quadro K2200", "GTX 960M", "gt 940mx", "MX130", "Quadro M2000M"],
    "5.2": ["GTX 980", "GeForce GTX TITAN X", "gtx titan x", "Tesla M40 24GB", "GRID M60-8Q", "maxwell"],
    "5.3": ["Jetson Nano", "NVIDIA Tegra X1 (nvgpu)"],
    "6.0": ["Tesla P100-PCIE-16GB", "Quadro GP100"],
    "6.1": [
        *("1080ti", "gtx1080TI", " Tesla  P40 ", "GTX 1060 6GB", "GeForce GTX 1070 with Max-Q Design"),
        *("NVIDIA TITAN X (Pascal)", "NVIDIA TITAN X", "GTX Titan Xp", "P106-100", "P104", "MX 150"),
        *(
            "GP104 [GeForce GTX 1070]",
            "TITAN Xp COLLECTORS EDITION",
            "6.1",
            "sm_61",
            "SM61",
            "cc 6.1",
            "Pascal",
            "EVGA GTX 1070 FTW",
        ),
    ],
    "7.0": ["Tesla V100-SXM2-32GB", "Tesla V100S-PCIE-32GB", "Titan V", "GRID V100DX-16Q"],
    "7.5": ["t4", "Quadro RTX 5000", "Quadro RTX 6000", "RTX 8000", "titan rtx", "2070s", "NVIDIA T1000 8GB"],
    "8.0": ["A100-SXM4-40GB", "NVIDIA A100 80GB PCIe MIG 1g.10gb", "Tesla A100", "CMP 170HX"],
    "8.6": [
        *("rtx a6000", "Quadro A4000", "GeForce RTX 3060 Laptop GPU", "RTX 2050", "NVIDIA A10G", "A10-24Q"),
        *("ASUS ROG Strix RTX 3090 OC", "NVIDIA RTX A2000 8GB Laptop GPU", "NVIDIA® GeForce RTX™ 3080"),
        *("MSI GeForce RTX 3060 Ventus 2X 12G OC", "RTX 3070M", "2x 3090", "RTX 3090 x2", "\uff13090"),
    ],
    "8.7": ["Jetson Orin Nano 8GB", "Orin (nvgpu)"],
    "8.9": ["RTX 6000 Ada", "NVIDIA RTX 4000 SFF Ada Generation", "L40S", "4070 ti super", "ada lovelace"],
    "9.0": ["NVIDIA H100 80GB HBM3", "H100 NVL", "NVIDIA GH200 480GB", "NVIDIA H20-3e", "sm_90a"],
    "10.0": ["NVIDIA B200", "GB200 NVL72"],
    "11.0": ["NVIDIA Thor"],
    "12.0": ["5090", "RTX PRO 6000", "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition"],
    "12.1": ["DGX Spark", "NVIDIA GB10"],
}


@pytest.mark.parametrize(("text", "cc"), [(text, cc) for cc, texts in TYPED.items() for text in texts])
def test_names_as_people_type_them(text, cc):
    assert str(resolve_gpu(text).cc) == cc


def test_every_listed_name_resolves_to_itself():
    assert [model for model in all_models() if resolve_gpu(model.name) != model] == []


def test_the_data_names_known_capabilities_and_sources():
    data = load_data("cards")
    assert {model.cc for model in all_models()} <= set(CAPABILITIES)
    assert {group["source"] for group in data["cards"]} == set(data["sources"])
    assert set(data["other_names"].values()) <= {model.name for model in all_models()}


@pytest.mark.parametrize(
    ("text", "candidates"),
    [
        ("RTX 6000", ["Quadro RTX 6000 (7.5)", "RTX A6000 (8.6)", "RTX 6000 Ada", "RTX PRO 6000"]),
        ("6000", ["Quadro K6000 (3.5)", "Quadro P6000 (6.1)"]),
        ("RTX 5000", ["Quadro RTX 5000 (7.5)", "RTX 5000 Ada"]),
        ("titan", ["GTX TITAN (3.5)", "TITAN V (7.0)", "TITAN RTX (7.5)"]),
        ("Titan X", ["GTX TITAN X (5.2)", "TITAN X (Pascal) (6.1)"]),
        ("GT 730", ["(Fermi) (2.1)", "(Kepler) (3.5)"]),
        ("GTX 860M", ["(Kepler) (3.0)", "(Maxwell) (5.0)"]),
        ("GTX 960 laptop", ["GTX 960M (5.0)", "GTX 960 (5.2)"]),
    ],
)
def test_an_ambiguous_name_lists_the_candidates(text, candidates):
    with pytest.raises(ValueError, match="ambiguous") as refusal:
        resolve_gpu(text)
    assert [name for name in candidates if name not in str(refusal.value)] == []


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("RTX 3095", "GeForce RTX 3090 (8.6)"),
        ("GTX 3060", "GeForce RTX 3060 (8.6)"),
        ("Tesla P41", "Tesla P40"),
        ("Radeon RX 580", "unknown GPU"),
        ("Arc A770", "unknown GPU"),
        ("", "unknown GPU"),
        ("NVIDIA", "unknown GPU"),
        ("9.9", "no known GPU has capability 9.9"),
        ("GTX 580", "older than Kepler"),
        ("x" * 10_000, "at most 200 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unknown_name_is_refused(text, hint):
    with pytest.raises(ValueError) as refusal:
        resolve_gpu(text)
    assert hint in str(refusal.value)
