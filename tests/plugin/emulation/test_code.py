"""Which device code runs for a card, and what is said about it."""

import os
import subprocess

import pytest

from pytest_gpumatrix._emulation import parse_profile, under_profile
from tests.plugin.emulation.images import cubin, fatbin_of
from tests.support.binaries import fatbin

MANY = "compute_52 compute_61 compute_75 sm_90"
IMAGES = [MANY, "sm_75 sm_90", "sm_90", "sm_86 compute_86", "compute_52 sm_86 sm_90", "sm_75"]
IMAGES += ["sm_90a compute_90a", "sm_90 compute_90", "sm_120", "sm_90 sm_120"]
OWN, SUBSTITUTED, MISSING, DOUBT = "own_code", "substituted", "missing_code", "doubts"


def findings(seen):
    return {name for name in (OWN, SUBSTITUTED, MISSING, DOUBT, "dropped") if getattr(seen, name)}


def offset_of(images):
    return sum(len(fatbin(each)) for each in IMAGES[: IMAGES.index(images)])


@pytest.mark.parametrize(
    ("profile", "images", "status", "loaded", "found"),
    [
        ("pascal", MANY, 0, "compute_61", {OWN}),
        ("volta", MANY, 0, "compute_61", {OWN}),
        ("turing", MANY, 0, "compute_75", {OWN}),
        ("kepler", MANY, 209, MANY, {MISSING}),
        ("turing", "sm_75 sm_90", 0, "sm_75 sm_90", {SUBSTITUTED}),
        ("ampere", "sm_75 sm_90", 209, "sm_75 sm_90", {MISSING}),
        ("ada", "sm_90", 209, "sm_90", {MISSING}),
        ("hopper", "sm_90", 0, "sm_90", {OWN}),
        ("ada", "sm_86 compute_86", 0, "compute_86", {OWN}),
        ("ada", "compute_52 sm_86 sm_90", 0, "compute_52 sm_86 sm_90", {SUBSTITUTED}),
        ("turing", "sm_75", 801, "sm_75", {DOUBT}),
        ("RTX 5090", "sm_90a compute_90a", 0, "sm_90 compute_90", {MISSING, SUBSTITUTED}),
        ("RTX 5090", "sm_90 compute_90", 0, "compute_90", {OWN}),
        ("RTX 5090", "sm_90 sm_120", 0, "sm_90 sm_120", {SUBSTITUTED}),
        ("RTX 5090", "sm_120", 801, "sm_120", {DOUBT}),
    ],
)
def test_what_runs(under, library, profile, images, status, loaded, found):
    path = library("libkernels.so", b"".join(map(fatbin, IMAGES)))
    answer, seen = under(
        profile, f"answer = CDLL({path!r}).run(b'scale', {offset_of(images)}), loaded_entries()"
    )
    assert (answer, findings(seen), seen.launches) == ((status, loaded), found, status == 0)
    assert seen.missing_code == ((("libkernels.so", "scale"),) if MISSING in found else ())


@pytest.mark.parametrize(
    ("profile", "linked", "each_object", "loaded", "found"),
    [
        ("RTX 5090", "sm_90", "sm_90 compute_90", "", {OWN}),
        ("turing", "sm_75 sm_90", "sm_75 compute_75 sm_90", "", {OWN}),
        ("turing", "sm_75 sm_90", "sm_75 sm_90 compute_90", "sm_75 sm_90", {SUBSTITUTED}),
        ("ada", "sm_75 sm_90", "sm_75 sm_90 compute_90", "sm_75 sm_90", {MISSING}),
    ],
)
def test_separately_compiled_code_has_its_ptx_with_each_object(
    under, library, profile, linked, each_object, loaded, found
):
    path = library("libkernels.so", fatbin(linked) + fatbin(each_object))
    code = f"CDLL({path!r}).run_linked(b'scale', {len(fatbin(linked))}); answer = loaded_entries()"
    answer, seen = under(profile, code)
    assert (answer, findings(seen)) == (loaded, found)


@pytest.mark.parametrize(
    ("profile", "statuses", "dropped"),
    [
        ("pascal", [0, 0, 0, 209], ("libtorch_cuda.so", "libbitsandbytes_cuda130.so")),
        ("turing", [0, 209, 0, 0], ()),
    ],
)
def test_only_a_build_that_has_dropped_the_card_runs_on(under, library, profile, statuses, dropped):
    usual = fatbin("sm_75 sm_90")
    names = ("libtorch_cuda.so", "libbitsandbytes_cuda130.so", "extension.so")
    code = f"""
        torch, bnb, other = map(CDLL, {[library(name, 2 * usual + fatbin("sm_80 sm_90")) for name in names]})
        answer = [torch.run(b"add", 0), torch.run(b"flash", {2 * len(usual)})]
        answer += [bnb.run(b"nf4", 0), other.run(b"own", 0)]
    """
    answer, seen = under(profile, code)
    assert (answer, seen.dropped, seen.torch_dropped) == (statuses, dropped, bool(dropped))


@pytest.mark.parametrize(
    ("profile", "dropped"),
    [("pascal", ("libcublas.so.13",)), ("turing", ()), ("ada", ()), ("blackwell", ("libcublas.so.13",))],
)
def test_nvidias_code_is_left_alone_and_judged_as_a_whole(under, library, profile, dropped):
    path = library("libcublas.so.13", fatbin("sm_90") + fatbin("sm_75"))
    answer, seen = under(profile, f"answer = CDLL({path!r}).run(b'gemm', 0)")
    assert (answer, seen.dropped, seen.missing_code) == (0, dropped, ())


@pytest.mark.parametrize(
    ("kernel", "status", "found"),
    [
        ("whole", 0, set()),
        ("tiny", 0, set()),
        ("for_turing", 801, {DOUBT}),
        ("for_ampere", 0, {DOUBT}),
        ("left_out", 500, {MISSING}),
        ("fmha_cutlassF_f16_aligned_64x64_rf_sm75", 801, {DOUBT}),
        ("fmha_cutlassF_f16_aligned_64x64_rf_sm80", 0, set()),
        ("fmha_cutlassF_bf16_aligned_64x64_rf_sm80", 801, set()),
    ],
)
def test_substituted_code_never_speaks_for_a_stub(under, library, kernel, status, found):
    code = fatbin_of(
        sm_75=cubin(75, whole=3000, tiny=128, for_turing=4000, for_ampere=384),
        sm_90=cubin(90, whole=5000, tiny=256, for_turing=256, for_ampere=4000, left_out=4000),
    )
    answer, seen = under("turing", f"answer = CDLL({library('libkernels.so', code)!r}).run(b'{kernel}', 0)")
    assert (answer, findings(seen) - {SUBSTITUTED}) == (status, found)


def test_an_empty_kernel_shows_by_its_registers_where_the_cubins_cannot_be_read(under):
    code = f"answer = launch(get('cuModuleLoadData', {fatbin('sm_75 sm_90')!r}))"
    answer, seen = under("turing", code, FAKE_DRIVER_REGISTERS="4")
    assert (answer, findings(seen)) == (801, {SUBSTITUTED, DOUBT})


def test_a_module_without_code_fails_as_it_loads(under, tmp_path):
    (tmp_path / "kernels.fatbin").write_bytes(fatbin("sm_80 sm_90"))
    code = f"""
        images = {cubin(90)!r}, b".version 8.0\\n.target sm_80\\n"
        answer = [get("cuModuleLoadData", image) for image in images]
        answer.append(get("cuModuleLoad", {bytes(tmp_path / "kernels.fatbin")!r}))
    """
    answer, seen = under("turing", code)
    assert (answer, findings(seen)) == ([-209, -218, -209], {MISSING})


def test_a_newer_card_could_not_even_load_a_module_without_its_code(under):
    seen = under("RTX 5090", f"get('cuModuleLoadData', {fatbin('sm_90')!r})").seen
    assert findings(seen) == {MISSING}


@pytest.mark.parametrize(("images", "found"), [("sm_90", {DOUBT}), ("sm_75 sm_90", set())])
def test_a_driver_that_cannot_trace_a_kernel_does_not_hide_missing_code(under, library, images, found):
    seen = under("turing", f"CDLL({library('libkernels.so', fatbin(images))!r}).run_enumerated()").seen
    assert findings(seen) == found


@pytest.mark.parametrize(("images", "found"), [("sm_75 compute_75", {DOUBT}), ("compute_75", set())])
def test_ptx_that_the_driver_refuses_is_the_cards_fault_only_if_the_card_needs_it(under, images, found):
    answer, seen = under(
        "turing", f"answer = get('cuModuleLoadData', {fatbin(images)!r})", FAKE_DRIVER_LOAD="222"
    )
    assert (answer, findings(seen)) == (-222, found)


@pytest.mark.parametrize(
    ("profile", "status", "found"),
    [("turing", 0, {SUBSTITUTED}), ("pascal", -209, {MISSING}), ("ampere", 0, {DOUBT})],
)
def test_where_a_load_is_not_seen_the_whole_library_is_judged(under, library, profile, status, found):
    path = library("libkernels.so", 2 * fatbin("sm_75 sm_90") + fatbin("sm_75 sm_80 sm_90"))
    answer, seen = under(profile, f"answer = CDLL({path!r}).run_unseen(b'scale')")
    assert (answer, findings(seen)) == (status, found)


@pytest.mark.parametrize(("profile", "sm", "target"), [("volta", 70, "sm_70"), ("RTX 5090", 120, "sm_90a")])
def test_what_ptxas_made_for_the_card_runs_from_its_ptx(under, tmp_path, profile, sm, target):
    (tmp_path / "ptxas.c").write_text("int main(void) { return 0; }")
    subprocess.run(["cc", "ptxas.c", "-o", "ptxas"], cwd=tmp_path, check=True)
    made = cubin(sm, assembled=512)
    (tmp_path / "in.ptx").write_text(f".target sm_{sm}, debug\n// assembled")
    (tmp_path / "out.o").write_bytes(made)
    environment = under_profile(parse_profile(profile), os.environ)
    subprocess.run(["./ptxas", "-v", "in.ptx", "-o", "out.o"], cwd=tmp_path, env=environment, check=True)
    code = f"""
        answer = {{(launch(get(load, image)), loaded_text()) for load, image in [
            ("cuModuleLoadData", {made!r}),
            ("cuModuleLoadData", {fatbin_of(**{f"sm_{sm}": made})!r}),
            ("cuModuleLoad", {bytes(tmp_path / "out.o")!r}),
        ]}}
    """
    answer, seen = under(profile, code)
    assert (answer, findings(seen)) == ({(0, f".target {target}, debug\n// assembled".encode())}, {OWN})


def test_arithmetic_on_pairs_is_split_for_a_chip_that_lacks_it(under):
    code = r"""get("cuModuleLoadData", b".target sm_120a\n\tmul.rn.f32x2 \t%rd3, %rd1, %rd2;\nret;")"""
    text = under("RTX 5090", f"{code}; answer = loaded_text().decode()").answer
    assert "mov.b64 pair_whole, %rd2; mov.b64 {pair_low2, pair_high2}, pair_whole;" in text
    assert (
        "mul.rn.f32 pair_high0, pair_high1, pair_high2; mov.b64 %rd3, {pair_low0, pair_high0}; }\nret;"
        in text
    )


def test_what_nvrtc_made_for_the_card_runs_from_its_ptx(under, library):
    made = cubin(61, compiled=512)
    code = f"""
        nvrtc, cubin = CDLL({library("libnvrtc.so.13")!r}), ctypes.create_string_buffer({len(made)})
        call(nvrtc.nvrtcGetCUBIN, (ctypes.c_char_p * 3)({made!r}, {len(made)}, b".target sm_61"), cubin)
        answer = launch(get("cuModuleLoadData", cubin)), loaded_text(), nvrtc.nvrtcCompileProgram()
    """
    answer, seen = under("pascal", code)
    assert answer == (0, b".target sm_61", 5)
    reason = "NVRTC 13.0 cannot compile for capability 6.1; a build for an older CUDA can"
    assert seen.refusals == (("NVRTC", reason),)


def test_compilers_get_caches_of_their_own(fake_driver_folder):
    users = {"TRITON_CACHE_DIR": "/mine", "CUDA_CACHE_PATH": "/mine"}
    folders = [
        {under_profile(profile and parse_profile(profile), users)[name] for name in users}
        for profile in (None, "no-prefetch", "T4", "P40")
    ]
    assert folders[:2] == [{"/mine"}, {"/mine"}]
    assert len(set.union(*folders)) == 5


@pytest.mark.parametrize(("profile", "kept"), [("T4", False), ("no-prefetch", True)])
def test_the_machines_list_of_targets_does_not_reach_a_build_for_the_card(fake_driver_folder, profile, kept):
    environment = under_profile(parse_profile(profile), {"TORCH_CUDA_ARCH_LIST": "9.0"})
    assert ("TORCH_CUDA_ARCH_LIST" in environment) is kept
