"""A real single-node SLURM on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from stellar_dask.runner.cluster import slurm as slurm_workers
from stellar_dask.runner.cluster.settings import SlurmSettings
from tests.runner.support import (
    assert_same_rows,
    background_run,
    catalogue,
    parts,
    process,
    provenance,
    run,
    wait_until,
)
from tests.support import BIN, ROOT, cli, require

CONFIGURATION = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=1000
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def ask(*command, **options):
    return subprocess.run(
        command, capture_output=True, text=True, **options
    ).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def slurm():
    programs = map(shutil.which, ("slurmctld", "slurmd", "munged", "sbatch"))
    require(all(programs) and os.geteuid() == 0, "needs SLURM and munge, as root")
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        )
        folder.chmod(0o755)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(
                host=socket.gethostname().split(".")[0],
                folder=folder,
                controller_port=free_port(),
                node_port=free_port(),
            )
        )
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        subprocess.run(["mungekey", f"--keyfile={folder}/munge.key"], check=True)
        places = {
            "key-file": "key",
            "socket": "socket",
            "pid-file": "pid",
            "seed-file": "seed",
        }
        options = [f"--{option}={folder}/munge.{end}" for option, end in places.items()]
        stack.enter_context(process("munged", "--foreground", "--force", *options))
        wait_until((folder / "munge.socket").exists)
        stack.enter_context(process("slurmctld", "-D"))
        stack.enter_context(process("slurmd", "-D"))
        wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle")
        yield
        ask("scancel", "--user=root")


def write_job(folder, slurm_settings):
    catalogue(folder / "stars.parquet", 20_000, 100)
    (folder / "job.toml").write_text(
        'inputs = ["stars.parquet"]\noutput = "out"\nchunk_rows = 100\n'
        "[cluster]\nwait_seconds = 120\n"
        '[cluster.slurm]\nmemory = "2GB"\nhost = "127.0.0.1"\n' + slurm_settings
    )


def assert_finished(folder):
    cluster = provenance(folder / "out")["attempts"][0]["cluster"]
    assert cluster["kind"] == "slurm"
    assert cluster["scheduler"].startswith("tls://127.0.0.1:")
    run(folder / "stars.parquet", folder / "here")
    assert_same_rows(folder / "out", folder / "here")
    assert not list(folder.glob(".dask-keys*"))
    wait_until(lambda: not ask("squeue", "--noheader"), 60)


def test_an_adaptive_cluster_replaces_its_pre_empted_jobs(tmp_path):
    write_job(tmp_path, "cores = 2\nmax_jobs = 2")
    with background_run("job.toml", cwd=tmp_path) as client:
        wait_until(lambda: parts(tmp_path / "out"))
        ask("scancel", "--user=root")
        assert len(parts(tmp_path / "out")) < 200
        assert client.wait(180) == 0
        assert "Traceback" not in client.stderr.read()
    assert_finished(tmp_path)


def test_the_shipped_batch_script_runs_a_fixed_job(tmp_path):
    write_job(tmp_path, "cores = 1\njobs = 2")
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    script = ROOT / "deploy/slurm/run.sbatch"
    assert ask("sbatch", "--parsable", script, "job.toml", cwd=tmp_path, env=env)
    wait_until(lambda: not ask("squeue", "--noheader"), 180)
    assert "Answered" in next(tmp_path.glob("stellar-dask-*.log")).read_text()
    assert_finished(tmp_path)


def test_a_renamed_job_is_not_taken_for_an_ended_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slurm_workers, "QUEUE_POLL_SECONDS", 0.1)
    directives = ("-J mine", "--hold")
    settings = SlurmSettings(
        cores=1, memory="1GB", host="127.0.0.1", directives=directives
    )
    with slurm_workers.slurm_cluster(settings):
        wait_until(lambda: ask("squeue", "--noheader", "--name=mine"))
        queued = ask("squeue", "--noheader", "--name=mine", "--format=%i")
        time.sleep(2)
        assert ask("squeue", "--noheader", "--name=mine", "--format=%i") == queued != ""


def test_slurms_refusal_reaches_the_user(tmp_path):
    write_job(tmp_path, 'cores = 1\nqueue = "nowhere"')
    done = cli("run", "job.toml", cwd=tmp_path, code=1)
    assert "invalid partition" in done.stderr.lower()
