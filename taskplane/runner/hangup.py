"""Turning the end of a runner's tmux session into one `SystemExit` in its main thread."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_RESEND_SECONDS = 0.05


def exit_on_hangup() -> None:
    signal.signal(signal.SIGHUP, _exit)
    sys.unraisablehook = _resend_if_swallowed


@contextmanager
def errors_as_exit() -> Iterator[None]:
    """After a hangup, turn any error into the exit. Interrupted code may fail while it unwinds."""
    try:
        yield
    except Exception:
        if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
            sys.exit()
        raise


def _exit(*_: object) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A second hangup must not interrupt the clean-up.
    sys.exit()


def _resend_if_swallowed(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python discards an exception that a signal raises inside a finalizer."""
    if unraisable.exc_type is not SystemExit:
        sys.__unraisablehook__(unraisable)
        return
    signal.signal(signal.SIGHUP, _exit)
    threading.Timer(_RESEND_SECONDS, signal.pthread_kill, (threading.get_ident(), signal.SIGHUP)).start()
