"""Model-labelled error lines from public reports, clean and as people paste them."""

import html
import textwrap

import pytest

from tests.support.explain import explain_report, is_right, reports

SAMPLE = reports("sample")
SETS = ["sample", "threads"]
EVERY_REPORT = [report for name in SETS for report in reports(name)]


@pytest.mark.parametrize("name", SETS)
def test_the_right_kind_comes_first(name):
    faults = [r for r in reports(name) if r.get("decidable", True) and r["kind"] != "not-compatibility"]
    wrong = [report["log"] for report in faults if not is_right(report)]
    assert len(wrong) <= 0.02 * len(faults), wrong


def test_a_look_alike_is_never_certain_or_likely():
    assert [r["log"] for r in EVERY_REPORT if r["kind"] == "not-compatibility" and not is_right(r)] == []


def test_a_look_alike_of_the_sample_has_no_finding():
    assert [explain_report(r) for r in SAMPLE if r["kind"] == "not-compatibility"] == [[], [], []]


def test_what_cannot_be_told_is_possible_and_asks():
    for report in SAMPLE:
        for finding in explain_report(report) if not report["decidable"] else ():
            assert finding.confidence == "possible", report["log"]
            assert finding.missing


def each_line(change):
    return lambda log: "\n".join(map(change, log.splitlines()))


def wrapped(log, width=60):
    return "\n".join(line[at : at + width] for line in log.splitlines() for at in range(0, len(line), width))


def prefixed(prefix):
    return lambda log: each_line(lambda line: prefix + line)(wrapped(log))


def rich_log(log):
    lines = [piece for line in log.splitlines() for piece in textwrap.wrap(line, 70)]
    rest = "".join(f"{'':20}{line}\n" for line in lines[1:])
    return f"[12:00:01] ERROR    {lines[0]:70} train.py:88\n{rest}"


FORMS = {
    "colour": each_line(lambda line: "\x1b[1;31m" + line.replace(" ", "\x1b[0m \x1b[31m") + "\x1b[0m"),
    "colour without the escape": lambda log: log.replace(" ", "[0m [31m"),
    "colour spelt out": lambda log: log.replace(" ", "\\u001b[0m "),
    "wrapped at words": each_line(lambda line: textwrap.fill(line, 40)),
    "wrapped anywhere": lambda log: wrapped(log, 23),
    "carriage returns": lambda log: wrapped(log).replace("\n", "\r\n"),
    "rank": prefixed("[rank0]: "),
    "quoted rank and time": prefixed("> > [rank3]: 2024-06-18 19:45:55,713 "),
    "CI time stamps": prefixed("2024-03-03T19:18:33.4939555Z "),
    "bracketed time": prefixed("[2024-06-18 19:45:55] "),
    "compose": prefixed("trainer-1  | "),
    "docker build": prefixed("#12 34.56 "),
    "syslog": prefixed("Aug 16 00:44:19 box ollama[3422]: "),
    "vllm": prefixed("(EngineCore_0 pid=585) ERROR 09-16 17:46:22 [core.py:718] "),
    "older vllm": prefixed("ERROR 02-17 20:51:49 core.py:210] "),
    "pytest": prefixed("E       "),
    "box": lambda log: each_line(lambda line: f"\u2502 {line:60} \u2502")(wrapped(log)),
    "rich logger": rich_log,
    "html": html.escape,
    "fenced": lambda log: f"It fails:\n\n```python\n{log}\n```\nAny ideas?",
    "progress bar": lambda log: (
        f" 10%|\u2588 | 1/10 [00:01<00:09, 1it/s]\r 20%|\u2588\u2588| 2/10 [00:02<00:08]{log}"
    ),
    "bar inside": lambda log: wrapped(log).replace("\n", "\n 20%|\u2588\u2588 | 2/10 [00:02<00:08, 1it/s]\n"),
}


@pytest.fixture(scope="module")
def clean_kinds():
    return [[finding.kind for finding in explain_report(report)] for report in EVERY_REPORT]


@pytest.mark.parametrize("form", FORMS)
def test_a_pasted_log_reads_like_a_clean_one(form, clean_kinds):
    for report, clean in zip(EVERY_REPORT, clean_kinds):
        pasted = FORMS[form](report["log"])
        assert [finding.kind for finding in explain_report(report, pasted)][:1] == clean[:1], pasted
