"""Starts munged, slurmctld and slurmd from a private folder, on the loopback interface and free ports."""

from __future__ import annotations

import getpass
import ipaddress
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

INSTALL = "apt-get install --no-install-recommends slurmctld slurmd slurm-client munge"
NODE = "the-only-node"
PARTITIONS = ("old", "new")
_PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
_SLOTS = 4  # processors, and GPUs; neither need exist
_WAIT_SECONDS = 60
_CONFIG = """\
ClusterName=private
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TaskProlog={folder}/prolog
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 CPUs={slots} Gres=gpu:{slots} Features=fast
PartitionName={partitions[0]} Nodes=ALL Default=YES
PartitionName={partitions[1]} Nodes=ALL
PartitionName=urgent Nodes=ALL PriorityTier=2
"""
# Slurm sets the variables that this prints. Each job sees its one GPU as number 0, as in a cgroup.
_PROLOG = """\
#!/bin/sh
cat {folder}/"$SLURM_JOB_PARTITION".variables 2>/dev/null
echo "export CUDA_VISIBLE_DEVICES=${{SLURM_GPUS_ON_NODE:+0}}"
"""


@dataclass(frozen=True)
class Cluster:
    """Accounting is off. A job in the partition `urgent` pre-empts those of the others."""

    folder: Path

    @property
    def config(self) -> Path:
        """For SLURM_CONF."""
        return self.folder / "slurm.conf"

    @property
    def environ(self) -> dict[str, str]:
        ours = {name: value for name, value in os.environ.items() if not name.startswith("SLURM")}
        return ours | {"SLURM_CONF": str(self.config), "PATH": _path()}

    def equip(self, partition: str, variables: Mapping[str, str]) -> None:
        """Only that partition's jobs get these, which can lead them to a fake driver."""
        lines = "".join(f"export {name}={value}\n" for name, value in variables.items())
        (self.folder / f"{partition}.variables").write_text(lines, encoding="utf-8")

    def ask(self, *command: str) -> str:
        return subprocess.check_output(command, env=self.environ, text=True, cwd=self.folder).strip()

    def empty(self) -> None:
        if ids := self.ask("squeue", "--noheader", "--format=%i").split():
            self.ask("scancel", "--quiet", *ids)
        self.wait_until(lambda: not self.ask("squeue", "--noheader"))

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                logs = (log.read_text("utf-8", "replace")[-2000:] for log in self.folder.glob("*.log"))
                raise TimeoutError("\n".join(["Slurm did not get there in time. Its logs end:", *logs]))
            time.sleep(0.1)


def obstacle() -> str:
    """Why none can be started here."""
    if missing := [name for name in _PROGRAMS if not shutil.which(name, path=_path())]:
        return f"there is no {missing[0]}; on Debian: {INSTALL}"
    if not _host_is_loopback() and os.getuid() != 0:
        return (
            "Slurm listens on the address of the host's name, which is not the loopback's; root can rename it"
        )
    return ""


@contextmanager
def running() -> Iterator[Cluster]:
    if problem := obstacle():
        raise RuntimeError(problem)
    with ExitStack() as stack:
        cluster = Cluster(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-"))))
        folder = _write_files(cluster)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        stack.enter_context(_daemon(cluster, "munged", "-F", "-f", f"--socket={folder}/munge.socket", *files))
        cluster.wait_until((folder / "munge.socket").exists)
        stack.enter_context(_daemon(cluster, "slurmctld", "-D"))
        stack.enter_context(_daemon(cluster, "slurmd", "-D", "-N", NODE))
        cluster.wait_until(lambda: cluster.ask("sinfo", "--noheader", "--format=%T") == "idle")
        stack.callback(cluster.empty)  # a job would outlive the daemons
        yield cluster


def _write_files(cluster: Cluster) -> Path:
    folder = cluster.folder
    for name in ("state", "spool"):
        (folder / name).mkdir()
    for number in range(_SLOTS):
        (folder / f"gpu{number}").touch()
    names = {"user": getpass.getuser(), "node": NODE, "partitions": PARTITIONS}
    texts = {
        "slurm.conf": _CONFIG.format(folder=folder, ports=_free_ports(), slots=_SLOTS, **names),
        "gres.conf": f"Name=gpu File={folder}/gpu[0-{_SLOTS - 1}]\n",
        "prolog": _PROLOG.format(folder=shlex.quote(str(folder))),
        "munge.key": secrets.token_hex(64),
    }
    for name, text in texts.items():
        (folder / name).touch(0o700 if name == "prolog" else 0o600)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@contextmanager
def _daemon(cluster: Cluster, *command: str) -> Iterator[None]:
    # In a namespace of its own, the host is named localhost.
    rename = (
        []
        if _host_is_loopback()
        else ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "-"]
    )
    with (cluster.folder / f"{command[0]}.log").open("wb") as log:
        daemon = subprocess.Popen(
            [*rename, *command], env=cluster.environ, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield
    finally:
        daemon.terminate()
        with suppress(subprocess.TimeoutExpired):
            daemon.wait(10)
        daemon.kill()
        daemon.wait()


def _free_ports() -> list[int]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return [one.getsockname()[1], other.getsockname()[1]]


def _host_is_loopback() -> bool:
    try:
        return ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback
    except OSError:
        return False


def _path() -> str:
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin"])
