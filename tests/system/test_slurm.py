"""Against a real one-node Slurm on loopback: Debian's slurmctld, slurmd, slurm-client and munge."""

import getpass
import ipaddress
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from repro.records.store import Store
from tests.cli.test_commands import COMMAND
from tests.study.small import outcomes, wait_until, write_study
from tests.system.shell import run
from tests.train.guide import write_guide

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2
"""
ON_SLURM = "--executor", "slurm", "--gpus", "0", "--cpus", "1", "--jobs", "2"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module", autouse=True)
def _cluster(engine):
    host = socket.gethostname().partition(".")[0]
    if not ipaddress.ip_address(socket.gethostbyname(host)).is_loopback:
        pytest.fail(f"Slurm would listen beyond loopback; give {host} 127.0.0.1 in /etc/hosts")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        details = {"host": host, "user": getpass.getuser(), "ports": [free_port(), free_port()]}
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, **details))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv(
            "SLURM_CONF", f"{folder}/slurm.conf"
        )

        def start(program, *options):
            found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin") or program
            stack.callback(stack.enter_context(subprocess.Popen([found, *options])).terminate)

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start(
            "munged", "-F", *(f"--{option}={folder}/munge.{end}" for option, end in files.items())
        )
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: "idle" in subprocess.getoutput("sinfo --noheader"))
        yield
        run("scancel", "--me")
        wait_until(lambda: not queue())


def queue():
    return run("squeue", "--noheader", "--array", "--format=%i %T").splitlines()


def test_preempted_and_timed_out_jobs_are_requeued_and_change_nothing(tmp_path):
    longer = "--set", "steps_per_epoch=25000", "--set", "seeds=1", "--set", "pretraining=none"
    command = [*COMMAND, "run", write_study(tmp_path), *longer, "--out"]
    store = Store(tmp_path / "on slurm/small")

    def training():
        return len(store.claimed()) == 2

    with subprocess.Popen(
        [*command, store.folder.parent, *ON_SLURM, "--partition", "low"]
    ) as waiter:
        try:
            wait_until(training)
            run("sbatch", "--partition=high", "--exclusive", "--output=/dev/null", "--wrap=sleep 1")
            wait_until(lambda: not store.claimed())
            wait_until(training)
            for job in queue():
                run("scancel", "--signal=USR2", job.split()[0])  # the warning of a time limit
            assert waiter.wait(timeout=300) == 0
        finally:
            waiter.terminate()

    logs = [log.read_text() for log in store.folder.parent.glob(".slurm/*.out")]
    assert [(log.count("Starting with"), log.count("Requeued job")) for log in logs] == [(3, 1)] * 2
    assert (store.folder.parent / "report.html").exists()
    run(*command, tmp_path / "here", "--device", "cpu")
    assert outcomes(store.folder) == outcomes(tmp_path / "here/small")


def test_ctrl_c_cancels_the_jobs(tmp_path):
    endless = "--set", "steps_per_epoch=1000000"
    command = [*COMMAND, "run", write_study(tmp_path), *endless, *ON_SLURM, "--out", tmp_path]
    with subprocess.Popen(command) as waiter:
        wait_until(Store(tmp_path / "small").claimed)
        waiter.send_signal(signal.SIGINT)
    wait_until(lambda: not queue())
    assert not Store(tmp_path / "small").claimed()


def test_a_refusal_and_a_failed_job_are_named(tmp_path):
    command = *COMMAND, "run", write_study(tmp_path), *ON_SLURM, "--out", tmp_path
    assert "invalid partition" in run(*command, "--partition", "missing", status=2)
    late = "        assert draw.step < 1, 'too late'\n        metrics = {"
    failing = write_guide(tmp_path / "mine", ("        metrics = {", late))
    command = *COMMAND, "run", failing, *ON_SLURM, "--out", tmp_path / "mine"
    said = run(*command, "--sbatch", "comment=a test", status=1)
    assert "runs to go; see" in said
    assert "too late" in Path(said.split("see ")[1].split(". The")[0]).read_text()


def test_a_users_game_gives_the_same_runs_there(tmp_path):
    brief = "--set", "seeds=1", "--set", "epochs=2", "--set", f"game={tmp_path}/pupil.py:Pupil"
    command = *COMMAND, "run", write_guide(tmp_path), *brief, "--out"
    run(*command, tmp_path / "there", *ON_SLURM)
    run(*command, tmp_path / "here", "--device", "cpu")
    assert len(outcomes(tmp_path / "there/mine")) == 4
    assert outcomes(tmp_path / "there/mine") == outcomes(tmp_path / "here/mine")
