"""Training beside a program that keeps the cores busy."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from helpers import assert_same_weights, finish, runs, start

from persuasion.execution import hardware

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux" or hardware.cores() < 2, reason="needs GNU OpenMP"),
]

# It counts how often torch's second thread goes to sleep in 500 operations. The load is given,
# since other tests keep the real cores busy.
SLEEPS = """
import sys, time, psutil, torch
from persuasion.execution import busy_cores
busy_cores.LOOK_SECONDS, values = 0, torch.ones(1 << 17)
for load in (0, 100, 0):
    control = busy_cores._control
    control._clocks = busy_cores._Clocks(0, 0)
    busy_cores._Clocks.read = lambda: busy_cores._Clocks(1, load)
    control.adjust()
    time.sleep(0.5)
    before = sum(psutil.Process(one.id).num_ctx_switches()[0] for one in psutil.Process().threads())
    for _ in range(500):
        values.add_(1), sum(range(3000))
    after = sum(psutil.Process(one.id).num_ctx_switches()[0] for one in psutil.Process().threads())
    print(after - before, torch.get_num_threads())
"""
TWO_THREADS = {"OMP_NUM_THREADS": "2"}


@contextmanager
def busy_programs():
    with ExitStack() as programs:
        for _ in hardware.allowed_cores():
            program = programs.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
            programs.callback(program.kill)
        yield


def test_threads_sleep_only_while_the_machine_is_busy():
    said = subprocess.check_output([sys.executable, "-c", SLEEPS], env=os.environ | TWO_THREADS)
    sleeps, threads = zip(*(map(int, line.split()) for line in said.splitlines()), strict=True)
    assert threads == (2, 2, 2) and sleeps[1] > 250 > max(sleeps[0], sleeps[2])


def test_a_busy_machine_changes_no_digit(small_run):
    finish(start("train", *small_run, "output_dir=quiet", env=os.environ | TWO_THREADS))
    with busy_programs():
        finish(start("train", *small_run, env=os.environ | TWO_THREADS))
    assert_same_weights(runs()[0], runs("quiet")[0])
