"""A real Slurm of one node without GPUs or accounting, in a network that has only loopback."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter")
# The short limits save the minutes for which Slurm waits before it kills a job or starts it again.
CONF = """\
ClusterName=tests
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={0}/munge,cred_expire=5
SlurmUser=root
StateSaveLocation={0}
SlurmdSpoolDir={0}/node
SlurmctldPidFile={0}/controller.pid
SlurmdPidFile={0}/node.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000
PartitionName=cpu Nodes=localhost Default=YES
"""
# Slurm resolves no name while 127.0.0.1 is the only address.
NETWORK = "hostname localhost && ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo && cat"


def obstacle():
    """Why no Slurm can start here, if so."""
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        return f"needs Slurm, munge and iproute2, and there is no {missing[0]}"
    if os.geteuid() or subprocess.run(["unshare", "--net", "--uts", "true"]).returncode:
        return "needs root, to give Slurm a network of its own"
    return None


class Cluster:
    """Two jobs of the launcher's four CPUs run at a time."""

    def __init__(self, folder, network):
        self.prefix = ["nsenter", f"--target={network}", "--net", "--uts"]
        self.prefix += ["env", f"SLURM_CONF={folder}/slurm.conf"]

    def ask(self, *line):
        return subprocess.run([*self.prefix, *line], capture_output=True, text=True).stdout

    def jobs(self, states="all"):
        return self.ask("squeue", "-h", "-r", "-t", states, "-o", "%i").split()

    def train(self, *arguments):
        line = [*self.prefix, sys.executable, "-m", "persuasion.train", *map(str, arguments)]
        return subprocess.Popen(line, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@contextmanager
def running(folder):
    def until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, (folder / "log").read_text()
            time.sleep(0.2)

    def start(*line):
        daemon = stack.enter_context(subprocess.Popen([*cluster.prefix, *line], stderr=log))
        stack.callback(daemon.terminate)

    (folder / "slurm.conf").write_text(CONF.format(folder))
    (folder / "key").write_bytes(os.urandom(64))
    (folder / "key").chmod(0o600)
    holder = ["unshare", "--net", "--uts", "sh", "-c", NETWORK]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        network = stack.enter_context(
            subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        assert network.stdout.readline()
        cluster = Cluster(folder, network.pid)
        files = [f"--{kind}-file={folder / kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
        until((folder / "munge").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "localhost")
        until(lambda: cluster.ask("sinfo", "-h", "-o", "%t").strip() == "idle")
        try:
            yield cluster
        finally:
            cluster.ask("scancel", "--me")
            until(lambda: not cluster.jobs("pending,running,completing"))
