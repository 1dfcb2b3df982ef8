import pytest

from pytest_gpumatrix._core.facts import all_models
from pytest_gpumatrix._emulation import from_variable, parse_profile
from pytest_gpumatrix._emulation.variables import to_variable
from tests.support.driver import H100, P40


@pytest.mark.parametrize(
    ("text", "name", "cc", "prefetch"),
    [
        ("maxwell", "maxwell", (5, 2), False),
        ("Pascal", "pascal", (6, 1), True),
        ("volta", "volta", (7, 0), True),
        ("turing", "turing", (7, 5), True),
        ("ampere", "ampere", (8, 0), True),
        ("no_prefetch", "no-prefetch", None, False),
        ("6.0", "sm_60", (6, 0), True),
        ("GTX 1070", "GeForce GTX 1070", (6, 1), True),
        ("gtx 750 ti", "GeForce GTX 750 Ti", (5, 0), False),
        ("ada", "ada", (8, 9), True),
        ("turing+no-prefetch", "turing+no-prefetch", (7, 5), False),
        ("maxwell + No_Prefetch", "maxwell", (5, 2), False),
        ("8.7", "sm_87", (8, 7), False),
    ],
)
def test_names(text, name, cc, prefetch):
    profile = parse_profile(text)
    assert (profile.name, profile.cc, profile.prefetch) == (name, cc, prefetch)
    assert from_variable(to_variable(profile)) == profile


@pytest.mark.parametrize(
    ("text", "memory", "name", "mebibytes"),
    [
        ("P40", None, "Tesla P40", 23040),
        ("T4", None, "Tesla T4", 15360),
        ("T4 16GB", None, "Tesla T4", 15360),
        ("T4", "8GiB", "Tesla T4 8GB", 8192),
        ("GTX 1060", None, "GeForce GTX 1060 6GB", 6144),
        ("gtx 1060 3g", None, "GeForce GTX 1060 3GB", 3072),
        ("GTX 1060 6GB", "1536 MiB", "GeForce GTX 1060 1.5GB", 1536),
        ("NVIDIA A100-SXM4-80GB", None, "A100 80GB", 81920),
        ("NVIDIA A100-SXM4-40GB MIG 2g.10gb", None, "A100 10GB", 10240),
        ("RTX 3060 12GB+no-prefetch", None, "GeForce RTX 3060 12GB+no-prefetch", 12288),
        ("NVIDIA H100 PCIe", None, "H100 PCIe 80GB", 81559),
        ("Tesla P6", None, "Tesla P6", 15360),
        ("A10G", None, "A10G", 23028),
        ("6.1", "2GB", "pascal 2GB", 2048),
        ("6.1", None, "pascal", None),
    ],
)
def test_sizes(text, memory, name, mebibytes):
    profile = parse_profile(text, memory)
    assert (profile.name, profile.memory) == (name, mebibytes and mebibytes * 2**20)
    assert from_variable(to_variable(profile)) == profile == parse_profile(name)


@pytest.mark.parametrize("memory", ["", "6", "-1GB", "0GB", "six GB", "9999999GB", "6GB;cc=9.0"])
def test_a_size_that_is_none(memory):
    with pytest.raises(ValueError, match="memory"):
        parse_profile("P40", memory)


def test_the_name_of_every_cards_profile_means_that_profile():
    for model in all_models():
        profile = parse_profile(model.name)
        assert (profile.card, profile.cc) == model
        assert parse_profile(profile.name) == profile


@pytest.mark.parametrize(
    ("text", "variant"),
    [("no-prefetch", "no-prefetch"), ("T4+no-prefetch", "no-prefetch"), ("M40+no-prefetch", ""), ("T4", "")],
)
def test_variants(text, variant):
    assert parse_profile(text).variant == variant


@pytest.mark.parametrize(
    ("present", "profile", "message"),
    [
        ([], "pascal", "needs a real GPU"),
        ([P40], "ampere", "newer than"),
        ([H100], "pascl", "did you mean 'pascal'"),
    ],
)
def test_refusals(lean_pytester, cards, present, profile, message):
    cards(*present)
    lean_pytester.makepyfile(test_it="def test_it(gpu): pass")
    ran = lean_pytester.runpytest_inprocess(f"--gpumatrix-emulate={profile}", "--gpumatrix-record=records")
    assert (ran.ret, list(lean_pytester.path.rglob("*.jsonl"))) == (pytest.ExitCode.USAGE_ERROR, [])
    assert message in f"{ran.stdout}{ran.stderr}"


def test_markers_follow_the_profile_and_the_record_names_the_real_card(run, cards, monkeypatch):
    cards(H100)
    monkeypatch.setenv("GPUMATRIX_NO_MANAGED_MEMORY", "1")
    ran = run(
        """
        import pytest, pytest_gpumatrix
        @pytest.mark.pascal
        def test_pascal(gpu):
            assert (gpu.cc, gpu.emulated, gpu.prefetch) == ((6, 1), True, False)
            gpu.confirm_use()
            pytest_gpumatrix.timing("step", [1, 2, 3])
        @pytest.mark.hopper
        def test_hopper(): pass
        @pytest.mark.hardware(features=["bf16"])
        def test_floor(): pass
        @pytest.mark.hardware(silicon="kernel images")
        def test_silicon(): pass
        @pytest.mark.managed_memory
        def test_forbidden_but_diverted(gpu): gpu.confirm_use()
        @pytest.mark.windows
        def test_windows(): pass
        """,
        "--gpumatrix-emulate=pascal+no-prefetch",
    )
    outcomes = ["passed", "inapplicable", "floor", "emulation", "passed", "inapplicable"]
    assert list(ran.outcomes.values()) == outcomes
    assert ran["test_pascal"].timings == {}
    assert (ran.record.run.profile.name, ran.record.run.machine.gpus[0].cc) == ("pascal+no-prefetch", (9, 0))


def test_a_run_that_inherits_a_profile_is_emulated_too(run, cards, pytester):
    cards(H100)
    pytester.makepyfile(inner="import pytest\n@pytest.mark.pascal\ndef test_inner(gpu): gpu.confirm_use()")
    source = """
        import subprocess, sys
        def test_outer():
            subprocess.run([sys.executable, "-m", "pytest", "inner.py", "--gpumatrix-record=records"])
    """
    ran = run(source, "--gpumatrix-emulate=pascal")
    [inner] = [text for file in ran.files if "test_inner" in (text := file.read_text())]
    assert '"profile":{"name":"pascal"' in inner
    assert '"cc":"9.0"' in inner
    assert '"outcome":"passed"' in inner


def test_no_test_runs_where_the_profile_has_no_hold(run, cards, monkeypatch):
    cards(H100)
    monkeypatch.setenv("GPUMATRIX_PROFILE", "maxwell:5.2:0")
    ran = run("def test_it(gpu): pass")
    assert (ran.status, ran.record) == (pytest.ExitCode.USAGE_ERROR, None)
    assert "not preloaded" in ran.output
