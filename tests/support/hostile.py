"""A record with markup, formulas and control characters in every text that a stranger controls."""

from pytest_gpumatrix._core.records.model import Compile, Package, Timing
from tests.support.records import card, failed, gpu_check, passed, scan, write_record

HOSTILE = (
    "=1+1;@SUM(A1) </script><img src=x onerror=alert(1)> | [link](javascript:alert(1)) "
    "`x` '$(id)'\x1b[2J\u202e\ud800"
)


def write_hostile_record(folder):
    check, timed = f"-t.py::test[{HOSTILE}]", "t.py::test_timed"
    results = [
        failed(
            check, HOSTILE, detail=f"{HOSTILE}\r\n<!--", known_issue="javascript:alert(1)", notes=(HOSTILE,)
        ),
        passed(timed, timings={HOSTILE: Timing(1, 0, 3)}),
    ]
    return write_record(
        folder,
        results,
        checks=[gpu_check(check, HOSTILE), gpu_check(timed, HOSTILE)],
        cards=[card(HOSTILE, "6.1")],
        stack=f"../{HOSTILE}",
        packages={HOSTILE: Package(HOSTILE), "torch": Package(HOSTILE, HOSTILE, HOSTILE)},
        kernels=scan(torch={"5.2": "no", HOSTILE: HOSTILE}),
        suite=HOSTILE,
        compiles=[Compile(HOSTILE, HOSTILE, "6.1", False, HOSTILE)],
        note=HOSTILE,
        tool=HOSTILE,
        id=HOSTILE[:5] + "abc",
    )
