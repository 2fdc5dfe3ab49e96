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
from support.cluster import Cluster
from support.project import Project, eventually

AGENT = [sys.executable, "-IS", str(Path(__file__).with_name("agent.py"))]
MB = 1e6
_SMALL_LANES = {"cpus": 0.01, "memoryGb": 0}  # So that room on the nodes limits nothing.


class Rig(Project):
    def configure(self, lanes=3, protocol="text", cluster=None, **sections):
        config = {
            "configVersion": 1,
            "agents": {"timed": {"command": AGENT, "protocol": protocol}},
            "defaultAgent": "timed",
            "orchestrator": {"orchestrator": {"maxLanes": lanes}, **sections},
        }
        if cluster:
            config["cluster"] = {"address": cluster.address, "sendVariables": ["CONTROL"], **_SMALL_LANES}
            self.env |= cluster.env
        self.write(".pi/taskplane-config.json", json.dumps(config))

    def backlog(self, count, does=0, **text):
        """Each task needs up to two earlier ones, and names a file that some other may name too."""
        rng = random.Random(count)
        for n in range(count):
            after = sorted({f"TP-{rng.randrange(n)}" for _ in range(2)}) if n > count // 10 else ()
            self.task(
                f"TP-{n}", does, after, scope=[f"TP-{n}.out", f"src/m{rng.randrange(count)}.py"], **text
            )

    def chatty(self, numbers):
        for n in numbers:
            self.task(f"TP-{n}", "chat", steps="### Step 1: Work\n\n" + "- [ ] A part\n" * 100)

    def await_starts(self, count):
        eventually(lambda: len(self.times("start")) == count, 600)

    def commit(self, message="Change"):
        super().commit(message)
        os.sync()

    def times(self, moment):
        log = self.control / "times"
        lines = map(str.split, log.read_text().splitlines() if log.exists() else [])
        return [float(at) for kind, _, at in lines if kind == moment]

    def engine(self):
        return psutil.Process(self.state()["enginePid"])

    def ray_child(self):
        (child,) = (each for each in self.engine().children() if "taskplane.hosts.ray" in command_line(each))
        return child

    def runners(self):
        return [psutil.Process(pid) for pid, line in self.command_lines().items() if is_runner(line)]


def command_line(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def is_runner(line):
    """The tmux server keeps the command line of the client that started it, which names a runner too."""
    return line.startswith(sys.executable) and "taskplane.runner.main" in line


@contextmanager
def rig(**settings):
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        project = Rig(Path(scratch).resolve())
        project.configure(**settings)
        try:
            yield project
        finally:
            project.close()


@contextmanager
def two_nodes():
    with Cluster() as cluster:
        cluster.start("alpha", "beta")
        yield cluster


def actors(cluster, kind="Porter"):
    """Ray names a worker's process after what it runs."""
    processes = (each for node in cluster.nodes.values() for each in node.ray_processes())
    return [each for each in processes if command_line(each).startswith(f"ray::{kind}")]


def seconds(work, *arguments, repeats=1):
    """The median."""
    os.sync()  # Or the writing of the workload would be measured too.
    took = []
    for _ in range(repeats):
        start = time.perf_counter()
        work(*arguments)
        took.append(time.perf_counter() - start)
    return statistics.median(took)


def cpu_seconds(process):
    """With those of its children that have ended, such as git."""
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def resident_mb(process):
    """Zero once it has ended."""
    with suppress(psutil.Error):
        return process.memory_info().rss / MB
    return 0
