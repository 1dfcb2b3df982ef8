import sys

import pytest

from pytest_gpumatrix._core.records.context import RunContext
from pytest_gpumatrix._core.records.model import Timing
from pytest_gpumatrix._core.records.reader import read_record
from tests.support.driver import P40

ISOLATION = pytest.mark.parametrize("options", [(), ("--gpumatrix-isolate",)], ids=["plain", "isolated"])


@ISOLATION
def test_only_a_test_that_passed_in_every_phase_is_a_pass(run, options):
    ran = run(
        """
        import pytest, pytest_gpumatrix
        @pytest.fixture
        def bad_setup(): raise OSError("no set-up")
        @pytest.fixture
        def bad_teardown():
            yield
            raise OSError("no teardown")
        def test_setup(bad_setup): pass
        def test_teardown(bad_teardown): pass
        def test_skip(): pytest.skip("later")
        @pytest.mark.xfail(reason="known")
        def test_xfail(): assert False
        @pytest.mark.xfail(run=False)
        def test_not_run(): pass
        @pytest.mark.xfail(strict=True)
        def test_xpass(): pass
        def test_refused(): pytest_gpumatrix.unsupported("no such kernel")
        def test_remarks():
            pytest_gpumatrix.note("no relief")
            pytest_gpumatrix.timing("step", [1, 2, 3, 4, 5])
        """,
        *options,
    )
    assert ran.outcomes == {
        "test_setup": "failed",
        "test_teardown": "failed",
        "test_skip": "other",
        "test_xfail": "failed",
        "test_not_run": "other",
        "test_xpass": "passed",
        "test_refused": "refused",
        "test_remarks": "passed",
    }
    assert (ran["test_teardown"].reason, ran["test_refused"].reason) == (
        "OSError: no teardown",
        "no such kernel",
    )
    assert (ran["test_xfail"].known_issue, ran["test_skip"].reason) == ("known", "later")
    assert (ran["test_remarks"].notes, ran["test_remarks"].timings) == (
        ("no relief",),
        {"step": Timing(3, 2, 5)},
    )


@ISOLATION
@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_every_subtest_counts(run, options):
    ran = run(
        """
        import unittest, pytest
        def test_failed(subtests):
            with subtests.test(): assert False
            with subtests.test(): pass
        def test_skipped(subtests):
            with subtests.test(): pytest.skip("not this one")
        @pytest.mark.known_issue("known", match="second")
        def test_known(subtests):
            with subtests.test(): pass
            with subtests.test(): raise ValueError("second")
        class TestOld(unittest.TestCase):
            def test_unittest(self):
                with self.subTest(): self.fail()
        """,
        *options,
    )
    expected = {
        "test_failed": "failed",
        "test_skipped": "other",
        "test_known": "failed",
        "test_unittest": "failed",
    }
    assert ran.outcomes == expected
    assert "XPASS" not in ran.output


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_a_fault_of_the_machine_hides_no_other_failure(run):
    ran = run(
        """
        def test_fell_back():
            try: raise OSError("Network is unreachable")
            except OSError: raise TypeError("wrong type")
        def test_parts(subtests):
            with subtests.test(): raise OSError("Network is unreachable")
            with subtests.test(): raise TypeError("wrong type")
        """
    )
    assert [(r.reason, r.error) for r in ran.record.results] == [("TypeError: wrong type",) * 2] * 2


def test_neither_a_parameters_folders_nor_a_tests_own_secret_reach_the_record(run):
    ran = run("""
        import os, sys, pytest, pytest_gpumatrix
        SECRET = "hunter2" + "madeup"
        @pytest.mark.parametrize("path", [os.path.join("/srv/big" + "bank", "m.bin"), "/api/v1/users"])
        def test_path(path): open("/srv/Acme Corp/mer" + "ger/x.bin")
        @pytest.mark.parametrize("end", [pytest.skip, pytest.fail, pytest_gpumatrix.unsupported])
        def test_secret(monkeypatch, end):
            monkeypatch.setenv("DB_PASSWORD", SECRET)
            print(SECRET, file=sys.stderr); pytest_gpumatrix.note(SECRET); end(SECRET)
    """)
    text = ran.files[0].read_text()
    assert [word for word in ("hunter2madeup", "bigbank", "merger") if word in text] == []
    assert "test_path[/api/v1/users]" in text


def test_running_only_the_fixtures_is_no_pass(run):
    assert run("def test_it(): pass", "--setup-only").outcomes == {"test_it": "deselected"}


@ISOLATION
def test_a_module_that_cannot_be_collected_is_a_check(run, pytester, options):
    pytester.makepyfile(test_broken="from os import nothing_of_that_name")
    ran = run("def test_it(): pass", *options)
    assert (ran.status, ran.outcomes) == (2, {"test_broken.py": "failed"})
    assert "nothing_of_that_name" in ran["test_broken.py"].reason
    assert {check.id for check in ran.record.checks} == {"test_it.py::test_it", "test_broken.py"}


def test_an_exit_leaves_what_had_finished_and_is_a_crash(run):
    ran = run("import os\ndef test_a(): pass\ndef test_b(): os._exit(0)\ndef test_c(): pass")
    assert (ran.outcomes, len(ran.record.checks), ran.status) == (
        {"test_a": "passed", "test_b": "crashed"},
        3,
        1,
    )


def test_the_suite_version_follows_the_source_not_the_selection(run, pytester):
    pytester.makepyfile(test_other="def test_other(): pass")
    whole = run("def test_it(): pass").record.run.suite
    assert run(None, "test_other.py").record.run.suite == whole
    [*changed] = {read_record(file).run.suite for file in run("def test_it(): assert True").files} - {whole}
    assert len(changed) == 1


def test_the_records_folder_does_not_move_check_ids(lean_pytester, tmp_path):
    lean_pytester.makepyfile(test_it="def test_it(): pass")
    lean_pytester.runpytest_subprocess("--gpumatrix-record", tmp_path, "test_it.py")
    [file] = tmp_path.glob("*.jsonl")
    assert read_record(file).results[0].check == "test_it.py::test_it"


def test_a_folder_that_cannot_be_written_is_refused_before_any_test(lean_pytester):
    lean_pytester.makepyfile(test_it="def test_it(): pass")
    result = lean_pytester.runpytest_subprocess("--gpumatrix-record=test_it.py")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*test_it.py: it is a file, not a folder"])


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files through setrlimit")
def test_a_full_disk_ends_the_run_and_keeps_the_finished_results(run):
    ran = run("""
        import glob, os, resource, pytest
        def test_first(): pass
        def test_fills_the_disk():
            [record] = glob.glob("records/*")
            resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(record) + 10,) * 2)
        @pytest.mark.parametrize("n", range(200))
        def test_later(n): pass
    """)
    assert (ran.status, ran.outcomes, ran.record.end) == (1, {"test_first": "passed"}, None)
    assert "is incomplete: File too large" in ran.output


@ISOLATION
def test_what_an_earlier_run_did_is_left_out(run, cards, pytester, options):
    cards(P40)
    done = [
        ("test_it.py::test_a", ""),
        ("test_it.py::test_b", "Tesla P40"),
        ("test_it.py::test_c", "Tesla T4"),
    ]
    RunContext(done=tuple(done)).save(pytester.path / "context.json")
    source = "def test_a(): pass\ndef test_b(gpu): pass\ndef test_c(gpu): gpu.confirm_use()"
    assert run(source, "--gpumatrix-context=context.json", *options).outcomes == {"test_c": "passed"}


@pytest.mark.parametrize("options", [("--continue-on-collection-errors",), ("test_it.py",)])
def test_the_record_names_the_features_of_a_file_that_was_not_collected(run, pytester, options):
    marked = "import pytest\n@pytest.mark.feature('sums')\ndef test_it(): pass"
    pytester.makepyfile(test_broken=f"import nothing_of_that_name\n{marked}")
    ran = run(marked, *options)
    assert (ran.record.run.collected, ran.record.run.uncollected) == (
        ("test_it.py",),
        {"test_broken.py": ("sums",)},
    )
