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
ERROR_WHILE_UNWINDING = """
import signal
from taskplane.runner.hangup import errors_as_exit, exit_on_hangup

exit_on_hangup()
try:
    with errors_as_exit():
        try:
            signal.raise_signal(signal.SIGHUP)
        finally:
            raise RuntimeError("release unlocked lock")
except SystemExit:
    print("cleaned up")
"""


@pytest.mark.parametrize(
    "program", [HANGUP_IN_A_FINALIZER, ERROR_WHILE_UNWINDING], ids=["finalizer", "error"]
)
def test_a_hangup_is_not_lost(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert (done.stdout, done.stderr) == ("cleaned up\n", "")
