"""A runner notices the end of its tmux session wherever the signal arrives."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.quick

HANGUP_IN_A_FINALIZER = """
import signal, time
from taskplane.runner.hangup import exit_on_hangup

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGHUP)

exit_on_hangup()
try:
    Garbage()
    time.sleep(30)
except SystemExit:
    print("cleaned up")
"""


def test_a_hangup_that_arrives_in_a_finalizer_is_not_lost():
    done = subprocess.run([sys.executable, "-c", HANGUP_IN_A_FINALIZER], capture_output=True, text=True)

    assert (done.stdout, done.stderr) == ("cleaned up\n", "")
