import pytest

from tests.support.driver import P40

pytest.importorskip("xdist")
XDIST = ("-p", "xdist", "-n", "2")


def test_one_probe_and_one_record(run, cards, launching, pytester, monkeypatch):
    cards(P40)
    monkeypatch.setenv("FAKE_DRIVER_LOG", str(log := pytester.path / "probes"))
    ran = run(
        """
        import pytest
        @pytest.mark.feature("sums")
        @pytest.mark.xdist_group("a")
        def test_gpu(gpu): pass
        @pytest.mark.hopper
        def test_hopper(): pass
        def test_left_out(): pass
        """,
        *XDIST,
        *("--dist", "loadgroup", "-k", "not left_out"),
    )
    assert (len(ran.files), log.read_text()) == (1, "cuInit\n")
    assert ran.outcomes_by_card == {
        ("test_gpu", "Tesla P40"): "passed",
        ("test_hopper", "Tesla P40"): "inapplicable",
        ("test_left_out", False): "deselected",
    }
    assert ran.record.checks[0].feature == "sums"


def test_a_worker_that_dies_is_a_crash(run, cards):
    cards(P40)
    ran = run("import os\ndef test_dies(gpu): os._exit(0)", *XDIST)
    assert ran.outcomes_by_card == {("test_dies", "Tesla P40"): "crashed"}


def test_without_options_it_probes_once_and_names_the_hardware(lean_pytester, cards, monkeypatch):
    cards(P40)
    monkeypatch.setenv("FAKE_DRIVER_LOG", str(log := lean_pytester.path / "probes"))
    lean_pytester.makepyfile("import pytest\n@pytest.mark.hopper\ndef test_it(): pass")
    result = lean_pytester.runpytest_subprocess(*XDIST)
    result.stdout.fnmatch_lines(["gpumatrix: Tesla P40*", "1 skipped: needs a GPU of architecture hopper*"])
    assert log.read_text() == "cuInit\n"


def test_a_misspelt_argument_is_a_usage_error(run):
    ran = run("import pytest\n@pytest.mark.hardware(cont=2)\ndef test_it(): pass", *XDIST)
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert "did you mean 'count'" in ran.output
    assert "INTERNALERROR" not in ran.output
