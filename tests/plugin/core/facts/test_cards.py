import pytest

from pytest_gpumatrix._core.capability import CAPABILITIES, has_feature
from pytest_gpumatrix._core.data_files import load_data
from pytest_gpumatrix._core.facts.cards import all_models, resolve_gpu
from tests.support.card_names import REFUSED, TYPED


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
        *REFUSED.items(),
        ("GPU 0: Tesla T4 (UUID: GPU-5c89852c) GPU 1: Tesla P40 (UUID: GPU-c6d4f1ef)", "unknown GPU"),
        ("", "unknown GPU"),
        ("NVIDIA", "unknown GPU"),
        ("9.9", "no known GPU has capability 9.9"),
        ("x" * 10_000, "at most 200 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unknown_name_is_refused(text, hint):
    with pytest.raises(ValueError) as refusal:
        resolve_gpu(text)
    assert hint in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "has_them"),
    [("CMP 30HX", False), ("NVIDIA T400E", False), ("GTX 1660", False), ("CMP 40HX", True), ("T4", True)],
)
def test_which_turing_cards_have_tensor_cores(text, has_them):
    card = resolve_gpu(text)
    assert has_feature("tensor_cores", card.cc, card.name) is has_them
