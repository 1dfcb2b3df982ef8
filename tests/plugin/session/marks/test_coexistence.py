"""The plugin in suites that do not use it, or have the same names for something else."""

import re

import pytest

from tests.support.driver import P40

WINDOWS_TEST = "import pytest\n@pytest.mark.windows\ndef test_it(): pass"


def test_a_suite_that_uses_none_of_its_names_sees_nothing_of_it(lean_pytester, cards, monkeypatch):
    cards(P40)
    monkeypatch.setenv("FAKE_DRIVER_LOG", str(log := lean_pytester.path / "probes"))
    lean_pytester.makepyfile(
        "import sys\ndef test_it(): assert 'torch' not in sys.modules\ndef test_bad(): 1/0"
    )

    def output():
        lines = lean_pytester.runpytest_subprocess().outlines
        return [re.sub(r"=* .* in [\d.]+s =*", "", line) for line in lines if not line.startswith("plugins:")]

    with_plugin = output()
    monkeypatch.delenv("PYTEST_ADDOPTS")
    assert with_plugin == output()
    assert not log.exists()


@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": "[pytest]\nmarkers = windows: about glass"},
        {
            "deep/conftest.py": "def pytest_configure(config):\n"
            "    config.addinivalue_line('markers', 'windows(n)')"
        },
    ],
)
def test_a_marker_that_the_project_registers_stays_its_own(lean_pytester, files):
    lean_pytester.mkdir("deep")
    for name, text in {"deep/test_it.py": WINDOWS_TEST.replace("windows", "windows(3)"), **files}.items():
        (lean_pytester.path / name).write_text(text)
    result = lean_pytester.runpytest("--strict-markers")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["gpumatrix: the project registers windows itself*"])


def test_the_project_can_hand_a_marker_over(lean_pytester):
    lean_pytester.makeini("[pytest]\nmarkers = wsl\ngpumatrix_markers = wsl")
    lean_pytester.makepyfile(WINDOWS_TEST.replace("windows", "wsl"))
    lean_pytester.runpytest().assert_outcomes(skipped=1)
    assert lean_pytester.runpytest("-o", "gpumatrix_markers=wls").ret == pytest.ExitCode.USAGE_ERROR


def test_a_gpu_fixture_or_parameter_of_the_project_stays_its_own(run, pytester):
    pytester.makeconftest("import pytest\n@pytest.fixture\ndef gpu(): return 'theirs'")
    ran = run("""
        import pytest
        def test_fixture(gpu): assert gpu == "theirs"
        @pytest.mark.parametrize("gpu", [False])
        def test_parameter(gpu): assert gpu is False
    """)
    ran.process.assert_outcomes(passed=2)
    assert not any(check.gpu for check in ran.record.checks)
    assert "its own gpu fixture" in ran.output
