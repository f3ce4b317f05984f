"""The quick study on a one-node Slurm of this test's own, which changes nothing outside it."""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import yaml

pytestmark = pytest.mark.skipif(
    not os.environ.get("LBMLIB_TEST_SLURM"),
    reason="starts Slurm daemons: install slurm-wlm and munge, and set LBMLIB_TEST_SLURM=1",
)
CLIENTS = "sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun", "sshare"
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
MinJobAge=43200
SchedulerParameters=batch_sched_delay=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=main Nodes={host} Default=YES
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition):
    for _ in range(300):
        if condition():
            return
        time.sleep(0.2)
    pytest.fail("Slurm did not reach the state that the test waits for")


@pytest.fixture
def slurm():
    """Yields the environment in which Slurm's commands reach the node."""
    host = socket.gethostname().split(".")[0]
    if not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        pytest.skip("Slurm listens on the host name's address, which is not a loopback one here")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)  # munged wants every user to reach its socket
        config, ports = home / "slurm.conf", (free_port(), free_port())
        config.write_text(CONFIG.format(host=host, ports=ports, user=getpass.getuser(), home=home))
        # The executor strips SLURM_CONF, and a client without a config asks DNS for a controller.
        for name in CLIENTS:
            assert (client := shutil.which(name)), f"{name} is not installed"
            (home / name).write_text(f'#!/bin/sh\nSLURM_CONF={config} exec {client} "$@"\n')
            (home / name).chmod(0o755)
        environment = os.environ | {"PATH": f"{home}:{os.environ['PATH']}:/usr/sbin"}

        def start(*command):
            daemon = psutil.Popen(command, env=environment | {"SLURM_CONF": str(config)})
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)
            return daemon

        def ask(*command):
            return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

        subprocess.run(["mungekey", f"--keyfile={home}/munge.key"], env=environment, check=True)
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "-F", *(f"--{option}={home}/munge.{end}" for option, end in files.items()))
        wait_for((home / "munge.socket").exists)
        daemons = start("slurmctld", "-D"), start("slurmd", "-D")
        wait_for(lambda: ask("sinfo", "--noheader", "--format=%T").strip() == "idle")
        for connection in (each for daemon in daemons for each in daemon.net_connections()):
            assert ipaddress.ip_address(connection.laddr.ip).is_loopback
        yield environment
        ask("scancel", "--partition=main")
        wait_for(lambda: not ask("squeue", "--noheader"))


def test_the_quick_study_from_a_wheel_gives_the_same_numbers_on_slurm(slurm, new_study, installed):
    quick = yaml.safe_load((Path(__file__).parents[2] / "config/quick.yaml").read_text())
    local, cluster = new_study(), new_study([installed])
    local.config = cluster.config = quick | {"study": "tiny"}
    cluster.environment = slurm
    cluster.run(
        "--workflow-profile=slurm",
        "--slurm-status-command=squeue",
        "--slurm-no-account",
        "--slurm-init-seconds-before-status-checks=2",
        "--seconds-between-status-checks=2",
    )
    local.run()
    cluster.assert_same_numbers(local)
    states = ["squeue", "--noheader", "--states=all", "--format=%T %k"]
    assert "COMPLETED rule_fit" in subprocess.check_output(states, env=slurm, text=True)
