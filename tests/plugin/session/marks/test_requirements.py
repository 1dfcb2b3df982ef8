import pytest

from tests.support.driver import GTX_980, H100, P40, RTX_3090

MARKED = """
import pytest
m = pytest.mark
def test_plain(): pass
def test_fixture(gpu): assert gpu.device == "cuda:0"
@m.hardware
def test_any(): pass
@m.maxwell
def test_maxwell(gpu): assert (gpu.arch, gpu.cc, gpu.name) == ("maxwell", (5, 2), "GeForce GTX 980")
@m.pascal
def test_pascal(): pass
@m.pascal
@m.hopper
def test_either(): pass
@m.pascal
@m.windows
def test_both(): pass
@m.linux
@m.windows
def test_oses(): pass
@m.wsl
def test_wsl(): pass
@m.no_prefetch
def test_no_prefetch(): pass
@m.prefetch
def test_prefetch(): pass
@m.hardware(cc=">=6.1")
def test_floor(): pass
@m.hardware(features=["bf16"])
def test_bf16(): pass
@m.hardware(memory="24GiB")
def test_memory(): pass
@m.hardware(count=2)
def test_two(): pass
@m.hardware(packages=["pytest>=7", "not-installed"])
def test_package(): pass
@m.pascal
class TestClass:
    def test_method(self): pass
@pytest.mark.parametrize("x", [pytest.param(1, marks=m.hopper)])
def test_param(x): pass
"""
ANY_GPU = {"plain", "oses", "fixture", "any"}


@pytest.mark.parametrize(
    ("present", "expected"),
    [
        ([], {"plain", "oses"}),
        ([GTX_980], ANY_GPU | {"maxwell", "no_prefetch"}),
        ([P40], ANY_GPU | {"pascal", "either", "prefetch", "floor", "memory", "method"}),
        ([H100], ANY_GPU | {"either", "prefetch", "floor", "bf16", "memory", "param[1]"}),
    ],
)
def test_each_marker_runs_or_skips(run, cards, launching, present, expected):
    cards(*present)
    ran = run(MARKED, "--strict-markers")
    assert {name[5:] for name, outcome in ran.outcomes.items() if outcome == "passed"} == expected
    ran.process.assert_outcomes(passed=len(expected), skipped=18 - len(expected))


def test_a_skip_says_what_was_needed_and_found(run, cards):
    cards(P40)
    ran = run(MARKED, "-rs")
    assert (
        ran["test_bf16"].reason == "needs bf16 (compute capability 8.0 and up); found Tesla P40 (pascal 6.1)"
    )
    causes = [ran.outcomes[f"test_{name}"] for name in ("bf16", "maxwell", "two", "both", "package")]
    assert causes == ["floor", "inapplicable", "inapplicable", "inapplicable", "other"]
    assert "gpumatrix: Tesla P40 (pascal 6.1, 24 GiB), linux, CUDA 13.0" in ran.output
    assert "1 skipped: needs 2 GPUs; found 1 fitting" in ran.output
    assert "SKIPPED [1] test_it.py:7: needs a GPU of architecture maxwell" in ran.output


def test_prefetch_comes_from_the_driver_not_the_card(run, cards, launching):
    cards("Tesla P40,6.1,24445,0")
    assert run(MARKED, "-k", "prefetch").outcomes["test_no_prefetch"] == "passed"


def test_the_header_names_the_hardware_without_any_option(lean_pytester, cards):
    cards(P40)
    lean_pytester.makepyfile("def test_it(gpu): pass")
    lean_pytester.runpytest_subprocess().stdout.fnmatch_lines(["gpumatrix: Tesla P40 *", "*1 passed*"])


def test_the_fixture_can_be_asked_for_at_run_time(run, cards, launching):
    source = "def test_it(request): request.getfixturevalue('gpu')"
    assert run(source).outcomes == {"test_it": "no-gpu"}
    cards(P40)
    assert run(source).outcomes_by_card == {("test_it", "Tesla P40"): "passed"}


def test_on_mixed_cards_a_test_gets_one_that_fits_and_the_other_gets_no_credit(run, cards, launching):
    cards(RTX_3090, P40)
    ran = run("""
        import pytest
        @pytest.mark.pascal
        def test_pascal(gpu): gpu.confirm_use(); assert (gpu.device, gpu.name) == ("cuda:1", "Tesla P40")
        def test_any(gpu): pass
        @pytest.mark.pascal
        def test_blind(gpu): pass
    """)
    ran.process.assert_outcomes(passed=3)
    assert {key for key, outcome in ran.outcomes_by_card.items() if outcome == "passed"} == {
        ("test_pascal", "Tesla P40"),
        ("test_any", "NVIDIA GeForce RTX 3090"),
    }


def test_work_on_another_card_than_the_one_given_is_no_pass(run, cards, fake_torch):
    cards(RTX_3090, P40)
    ran = run("""
        import pytest, torch
        pytestmark = pytest.mark.pascal
        def test_current(): torch.cuda.compute()
        def test_strays(gpu): torch.cuda.compute(0)
    """)
    assert ran.outcomes_by_card["test_current", "Tesla P40"] == "passed"
    assert ran.outcomes_by_card["test_strays", "Tesla P40"] == "other"


def test_a_test_that_never_started_cuda_counts_for_the_cpu(run, cards, fake_torch):
    cards(P40)
    source = """
        import torch
        def test_fell_back(gpu): pass
        def test_by_other_means(gpu): gpu.confirm_use()
        def test_used(gpu): torch.cuda.compute()
    """
    assert [result.cuda_unused for result in run(source).record.results] == [True, False, False]
    assert run(source, "-k", "fell_back", "--gpumatrix-require-gpu").status == 1


@pytest.mark.parametrize(("present", "status"), [([], 1), ([H100], 1), ([P40], 0)])
def test_require_gpu(run, cards, launching, present, status):
    cards(*present)
    ran = run(MARKED, "-k", "plain or test_pascal", "--gpumatrix-require-gpu")
    assert (ran.status, ran.record.end.exit_status) == (status, status)
    assert ("no GPU test ran" in ran.output) == bool(status)


@pytest.mark.parametrize(
    ("marker", "hint"),
    [
        ("hardware(memroy='8GiB')", "did you mean 'memory'"),
        ("hardware(features=['bfloat16'])", "did you mean 'bf16'"),
        ("hardware('>=7.5')", "only keywords"),
        ("known_issue('x', arch='pascl')", "did you mean 'pascal'"),
        ("known_issue('x', outcome='crash')", "did you mean 'crashes'"),
        ("known_issue('x', match='(')", "regular expression"),
        ("known_issue(match='x')", "takes one text"),
        ("feature()", "takes one text"),
        ("pascal(cc='6.1')", "takes no arguments"),
    ],
)
def test_a_misused_marker_is_a_usage_error(lean_pytester, marker, hint):
    lean_pytester.makepyfile(test_it=f"import pytest\n@pytest.mark.{marker}\ndef test_it(): pass")
    result = lean_pytester.runpytest()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*test_it.py::test_it*{hint}*"])
