"""Runs the chosen steps on the offline box: `python -m tools.offline_box.run OUT STEP...`."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from . import cuda12, jobs, llama_build
from .box import ROOT, Box

BUILD_STEP = "llama-build"
_CUDA_12_NOTE = (
    "As CUDA 13 has dropped this card, the run used nvcc 12.9 and the CUDA 12.6 library of bitsandbytes, "
    "on libcudart 12.9 and relinked to cuBLAS 13."
)
_TAIL = 12  # lines, of the log of a job that did not succeed


def run_job(box: Box, job: jobs.Job, arguments: argparse.Namespace) -> bool:
    command = [sys.executable, "-m", "gpumatrix", "run", "--stack", job.stack]
    command += ["--simulate" if job.simulated else "--emulate", job.profile] if job.profile else []
    command += ["--wheelhouse", str(box.wheels), "--out", str(box.work / "sites" / job.name)]
    command += ["--records", str(box.results / "records" / job.name)]
    command += ["--resume"] * arguments.resume
    # Runs side by side would each start a thread for every core, and spoil each other's times.
    settings = {} if job.timed else {"OMP_NUM_THREADS": "2", "GPUMATRIX_NO_TIMINGS": "1"}
    if job.needs_cuda_12:
        command += ["--note", _CUDA_12_NOTE]
        settings |= cuda12.compiler_settings(box.work, box.environ["PATH"])
        settings |= {"BNB_CUDA_VERSION": "126", "LD_LIBRARY_PATH": box.environ["CUDA12_LIBRARY_PATH"]}
    # A second -k would replace the one that keeps an old stack to the checks that it can run.
    narrowing = ["-k", arguments.k] if arguments.k and job.stack not in jobs.OLD_STACKS else []
    return box.run(job.name, [*command, "--", *job.pytest_args, *narrowing], settings)


def run_steps(box: Box, arguments: argparse.Namespace, chosen: Sequence[jobs.Job]) -> list[str]:
    """Gives the names of what did not succeed."""
    with ThreadPoolExecutor(1) as builder, ThreadPoolExecutor(arguments.jobs) as pool:
        builds = {}
        if BUILD_STEP in arguments.steps or any(job.stack == jobs.LLAMA for job in chosen):
            builds[BUILD_STEP] = builder.submit(llama_build.provide, box, arguments.wheelhouse, arguments.out)
        if chosen:
            box.set_up(arguments.wheelhouse)

        def run(job: jobs.Job) -> bool:
            is_ready = job.stack != jobs.LLAMA or builds[BUILD_STEP].result()
            return is_ready and run_job(box, job, arguments)

        predictions = {job.name: pool.submit(run, job) for job in chosen if job.simulated}
        wait(predictions.values())
        sharing = {job.name: pool.submit(run, job) for job in chosen if not (job.timed or job.simulated)}
        succeeded = {name: future.result() for name, future in (predictions | sharing | builds).items()}
    succeeded |= {job.name: run(job) for job in chosen if job.timed}
    return [name for name, success in succeeded.items() if not success]


def parser() -> argparse.ArgumentParser:
    steps = ", ".join([*dict.fromkeys(job.step for job in jobs.JOBS), BUILD_STEP])
    parser = argparse.ArgumentParser(prog="python -m tools.offline_box.run", description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="gets results.tar.gz, and the llama.cpp wheel")
    parser.add_argument("steps", nargs="+", metavar="STEP", help=f"{steps}; or STEP/STACK[/PROFILE]")
    parser.add_argument("--wheelhouse", type=Path, default=ROOT / "wheelhouse", metavar="DIR")
    parser.add_argument(
        "--work", type=Path, default=Path(tempfile.gettempdir(), "offline-box"), metavar="DIR"
    )
    parser.add_argument("--seconds", type=float, default=560, help="stop and pack up after this long")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs at a time")
    parser.add_argument("--resume", action="store_true", help="leave out what an earlier call here finished")
    parser.add_argument("-k", metavar="EXPRESSION", help="choose the checks of every stack but the old ones")
    return parser


def main() -> int:
    arguments = parser().parse_args()
    try:
        chosen = jobs.select([step for step in arguments.steps if step != BUILD_STEP])
    except ValueError as error:
        parser().error(str(error))
    if not any(arguments.wheelhouse.glob("tools/*.xz" if chosen else "llama/*.xz")):
        parser().error(f"{arguments.wheelhouse} was not filled by `python -m tools.offline_box.pack`")
    box = Box(arguments.work, arguments.seconds)
    arguments.out.mkdir(parents=True, exist_ok=True)
    box.unpack(arguments.wheelhouse)
    try:
        failed = run_steps(box, arguments, chosen)
    finally:
        print(shutil.make_archive(str(arguments.out / "results"), "gztar", box.results))
    for name in failed:
        if box.log(name).exists():
            lines = box.log(name).read_text(encoding="utf-8", errors="replace").splitlines()
            print(f"--- {name}", *(line[:160] for line in lines[-_TAIL:]), sep="\n")
    return int(bool(failed))


if __name__ == "__main__":
    raise SystemExit(main())
