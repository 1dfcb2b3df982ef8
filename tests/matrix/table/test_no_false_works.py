"""Over any sequence of edits, skips, deaths, failed imports, unwatched runs and resumes, `works` is true.

The suite's files, the writer, the rule of `--resume` and the table are the real ones. Only pytest is played.
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from gpumatrix._execution.runner.resume import find_earlier
from gpumatrix._table import load_table, roll_up
from pytest_gpumatrix._core.hardware import Driver, Machine
from pytest_gpumatrix._core.records import (
    Check,
    RecordWriter,
    Result,
    Setback,
    Stack,
    describe_suite,
    new_run,
)
from pytest_gpumatrix._session.outcomes import ProcessHistory
from tests.support.records import GTX1660, P40, T4, failed, passed, skipped, target

CARDS = (P40, T4, GTX1660)
FILES = ("tests/test_a.py", "tests/test_b.py")
FEATURES = {"test_1": "f", "test_2": "f", "test_3": "g"}
files, names, cards = map(st.sampled_from, (FILES, sorted(FEATURES), CARDS))
MISHAPS = ("skips", "unwatched", "idle", "death at exit", "crash at import", "stack does not import")
#: The cards on which a test fails.
faults = st.sampled_from([(), (), (P40.name,), (T4.name,), tuple(card.name for card in CARDS)])


class Project(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        (self.root / "tests").mkdir()
        self.tests = {file: {"test_1": ()} for file in FILES}
        self.helper, self.env, self.broken = 0, "", set()
        #: (card, check, its content when it last ran there) -> whether it passed
        self.last = {}

    def teardown(self):
        shutil.rmtree(self.root)

    @initialize(card=cards)
    def first_run(self, card):
        self.run(card)

    @rule(file=files, name=names, fails_on=faults)
    def write_test(self, file, name, fails_on):
        self.tests[file][name] = fails_on

    @rule(file=files, name=names)
    def remove_test(self, file, name):
        self.tests[file].pop(name, None)

    @rule(helper=st.integers(0, 1), env=st.sampled_from(["", "", "other"]))
    def change_what_tests_share(self, helper, env):
        self.helper, self.env = helper, env

    @rule(file=files)
    def break_or_mend_an_import(self, file):
        self.broken ^= {file}

    @rule(
        card=cards,
        left_out=st.sets(files, max_size=1),
        deselected=st.sets(names, max_size=2),
        killed_after=st.none() | st.integers(0, 3),
        resume=st.booleans(),
    )
    def partial_run(self, card, left_out, deselected, killed_after, resume):
        self.run(card, left_out, deselected, killed_after, resume=resume)

    @rule(card=cards, mishap=st.sampled_from(MISHAPS), deselected=st.sets(names, max_size=1))
    def unlucky_run(self, card, mishap, deselected):
        self.run(card, deselected=deselected, mishap=mishap)

    @rule(card=cards, resume=st.booleans())
    def whole_run(self, card, resume):
        table = self.run(card, resume=resume)
        for check in (check for check in self.checks() if check.partition("::")[0] not in self.broken):
            cell = table.cell(check, target(str(card.cc)), "main")
            assert cell.status != "untested" or "was not collected" in cell.reason  # on another card

    def checks(self):
        return {f"{file}::{name}": (file, name) for file, own in self.tests.items() for name in own}

    def content(self, file):
        return repr(sorted(self.tests[file].items())), self.helper

    def run(self, card, left_out=(), deselected=(), killed_after=None, *, resume=False, mishap=None):
        for file in FILES:
            (self.root / file).write_text(self.content(file)[0])
        (self.root / "tests" / "helper.txt").write_text(str(self.helper))
        machine = Machine("linux", "x86_64", Driver("ok", "580.95.05", "13.0"), (card,))
        run = new_run(machine, Stack("main", "3.11", {}), describe_suite(self.root, [self.root / "tests"]))
        broken = {*self.broken, *FILES[:1] * (mishap == "crash at import")}
        missing = set(FILES) if mishap == "stack does not import" else {*left_out, *broken}
        run = replace(
            run,
            in_process=True,
            settings={"env": self.env} if self.env else {},
            collected=tuple(set(FILES) - missing) if missing else ("tests",),
            uncollected={file: tuple({FEATURES[name] for name in self.tests[file]}) for file in missing},
        )
        job = SimpleNamespace(**vars(run), records=self.root / "records", new_run=lambda machine: run)
        done = find_earlier(job, machine).without_skips().results if resume else {}

        listed = {check: place for check, place in self.checks().items() if place[0] not in missing}
        writer = RecordWriter(job.records, run)
        writer.add_checks(Check(check, FEATURES[name], True) for check, (_, name) in listed.items())
        if mishap == "stack does not import":
            writer.add_setback(Setback("stack", "lib does not import"))
            self.void(card, self.checks())
        for file in broken.difference(left_out) if mishap != "stack does not import" else ():
            writer.add_checks([Check(file, collector=True)])
            writer.add_result(
                Result(file, "failed" if file in self.broken else "crashed", reason="at import")
            )
            self.void(card, [check for check in self.checks() if check.startswith(file)])
        history = ProcessHistory()
        for check in [check for check in listed if (check, card.name) not in done][:killed_after]:
            file, name = listed[check]
            passes = card.name not in self.tests[file][name]
            if name in deselected:
                writer.add_result(skipped(check, "deselected"))
                continue
            launches = {"unwatched": None, "idle": 0}.get(mishap, 1)
            result = (
                skipped(check)
                if mishap == "skips"
                else passed(check, launches=launches)
                if passes
                else failed(check)
            )
            writer.add_result(result)
            history.add(result)
            if result.outcome == "failed" or mishap in (None, "crash at import"):
                self.last = {key: outcome for key, outcome in self.last.items() if key[:2] != (card, check)}
                self.last[card, check, self.content(file)] = passes
            else:
                self.void(card, [check])
        for correction in history.after_own_death(Result("", "crashed")) if mishap == "death at exit" else ():
            writer.add_result(correction)
        writer.end(0) if killed_after is None else writer.close()

        table = load_table([job.records])
        self.check(table)
        return table

    def void(self, card, checks):
        """An attempt that proved nothing takes that card's passes away, and leaves its faults."""
        self.last = {
            key: ok for key, ok in self.last.items() if not (ok and key[0] == card and key[1] in checks)
        }

    def check(self, table):
        for column in (column for column in table.columns.values() if column.runs and column.target.cc):
            for feature in set(FEATURES.values()):
                roll = roll_up(
                    cell for check, cell in column.cells.items() if table.feature(check) == feature
                )
                if roll is None or roll.status != "works":
                    continue
                own = {
                    check: file for check, (file, name) in self.checks().items() if FEATURES[name] == feature
                }
                outcomes = [
                    {self.last.get((card, check, self.content(file))) for check, file in own.items()}
                    for card in CARDS
                    if card.cc == column.target.cc
                ]
                assert {True} in outcomes, f"no card has passed every check of {feature} as it is now"
                assert not any(False in of_card for of_card in outcomes), f"{feature} failed on a card"


TestProject = Project.TestCase
TestProject.settings = settings(max_examples=40, stateful_step_count=14)


def test_resuming_repeats_a_pass_that_proved_nothing():
    project = Project()
    try:
        project.run(P40, mishap="unwatched")
        table = project.run(P40, resume=True)
        assert table.cell("tests/test_a.py::test_1", target("6.1"), "main").status == "works"
    finally:
        project.teardown()
