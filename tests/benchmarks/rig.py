"""A project with the default settings, whose worker notes when it starts and ends."""

import json
import os
import random
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from support.project import Project

AGENT = [sys.executable, "-IS", str(Path(__file__).with_name("agent.py"))]
MB = 1e6


class Rig(Project):
    def configure(self, lanes=3, protocol="text", **sections):
        config = {
            "configVersion": 1,
            "agents": {"timed": {"command": AGENT, "protocol": protocol}},
            "defaultAgent": "timed",
            "orchestrator": {"orchestrator": {"maxLanes": lanes}, **sections},
        }
        self.write(".pi/taskplane-config.json", json.dumps(config))

    def backlog(self, count, does=0, **text):
        """Each task needs up to two earlier ones, and names a file that some other may name too."""
        rng = random.Random(count)
        for n in range(count):
            after = sorted({f"TP-{rng.randrange(n)}" for _ in range(2)}) if n > count // 10 else ()
            self.task(
                f"TP-{n}", does, after, scope=[f"TP-{n}.out", f"src/m{rng.randrange(count)}.py"], **text
            )

    def commit(self, message="Change"):
        super().commit(message)
        os.sync()

    def times(self, moment):
        log = self.control / "times"
        lines = map(str.split, log.read_text().splitlines() if log.exists() else [])
        return [float(at) for kind, _, at in lines if kind == moment]

    def engine(self):
        return psutil.Process(self.state()["enginePid"])

    def runners(self):
        return [psutil.Process(pid) for pid, line in self.command_lines().items() if is_runner(line)]


def is_runner(command_line):
    """The tmux server keeps the command line of the client that started it, which names a runner too."""
    return command_line.startswith(sys.executable) and "taskplane.lanes.runner" in command_line


@contextmanager
def rig(**settings):
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        project = Rig(Path(scratch).resolve())
        project.configure(**settings)
        try:
            yield project
        finally:
            project.close()


def seconds(work, *arguments, repeats=1):
    """The median."""
    os.sync()  # Or the writing of the workload would be measured too.
    took = []
    for _ in range(repeats):
        start = time.perf_counter()
        work(*arguments)
        took.append(time.perf_counter() - start)
    return statistics.median(took)


def resident_mb(process):
    """Zero once it has ended."""
    with suppress(psutil.Error):
        return process.memory_info().rss / MB
    return 0
