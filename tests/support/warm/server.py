"""Imports Taskplane once, then forks for each client until its input ends:  server FD LAUNCHER..."""

import atexit
import fcntl
import gc
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module

import psutil
from pydantic import BaseModel

import taskplane
from support.warm import fork_record
from taskplane.util import processes

NOT_PRELOADED = ("taskplane.__main__", "taskplane.hosts.ray.driver")  # Ray cannot be forked.
# Taskplane imports these only when it needs them.
LAZY_IMPORTS = ("acp", "anyio._backends._asyncio", "genai_prices.data", "jsonschema", "junitparser")
LAZY_IMPORTS += ("libtmux", "networkx", "pathspec", "rich.text", "typer.rich_utils", "watchfiles")
MOST_FILES = 64


def preload():
    modules = [each.name for each in pkgutil.walk_packages(taskplane.__path__, "taskplane.")]
    for name in (*modules, *LAZY_IMPORTS):
        if name not in NOT_PRELOADED:
            import_module(name)
    for model in subclasses(BaseModel):
        if model.__module__.startswith("taskplane"):
            model.model_rebuild()
    templates = import_module("taskplane.agents.prompts")._templates()
    for name in templates.list_templates():
        templates.get_template(name)
    assert threading.active_count() == 1, "an import has started a thread, which a fork would lack"
    gc.freeze()


def subclasses(base):
    return [each for child in base.__subclasses__() for each in (child, *subclasses(child))]


def serve(listener):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system reaps the forks.
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as client:
            if os.fork() == 0:
                try:
                    listener.close()
                    run_for(client)
                except Exception:
                    traceback.print_exc()
                finally:
                    os._exit(0)


def run_for(client):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Where pytest runs in the background or under nohup, the server has inherited these as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    os.setsid()
    received = socket.recv_fds(client, 1, MOST_FILES)[1]
    with client.makefile("rb", buffering=0) as request:
        argv, folder, environment, umask, fds = marshal.load(request)
    client = socket.socket(fileno=moved_above(max(fds), client.detach()))
    take_files(dict(zip(fds, received, strict=True)))
    os.chdir(folder)
    os.umask(umask)
    os.environb.clear()
    os.environb.update(environment)
    time.tzset()
    if "CONTROL" in os.environ:
        fork_record(os.environ["CONTROL"], psutil.Process()).touch()
    threading.Thread(target=relay_signals, args=[client], daemon=True).start()
    client.sendall(b"%d" % run_module(*argv))


def take_files(received):
    """Give each file the number that it has in the client."""
    for number, fd in [(number, moved_above(max(received), fd)) for number, fd in received.items()]:
        os.dup2(fd, number)
        os.close(fd)
    sys.stdin = sys.__stdin__ = os.fdopen(0, errors="surrogateescape", closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", errors="surrogateescape", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)


def moved_above(number, fd):
    moved = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, number + 1)
    os.close(fd)
    return moved


def relay_signals(client):
    """Take the signals that the client gets, and end with it."""
    with suppress(OSError):
        while number := client.recv(1):
            signal.pthread_kill(threading.main_thread().ident, number[0])
    os.kill(os.getpid(), signal.SIGKILL)


def run_module(module, *arguments):
    """Its exit code. Python's own exit is imitated, since that would take every module apart."""
    sys.argv[1:] = arguments
    if module != "taskplane":
        del sys.modules[module]  # Or `runpy` would warn that it was imported already.
    code = 0
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        code = ending.code or 0
    except BaseException:
        code = traceback.format_exc()
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stdout.flush()
    return code


if __name__ == "__main__":
    listener_fd, *launcher = sys.argv[1:]
    processes.LAUNCHER = tuple(launcher)
    preload()
    serve(socket.socket(fileno=int(listener_fd)))
