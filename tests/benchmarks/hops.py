"""The time between one task's work and the next."""

import math
import os
import statistics
import subprocess
import sys
from unittest.mock import patch

from benchmarks.figure import Figure
from benchmarks.rig import AGENT, actors, resident_mb, rig, seconds, two_nodes
from taskplane.agents.access import sandbox_for_agent
from taskplane.agents.adapters.base import AgentChoice
from taskplane.sandbox.sandbox import Sandbox

_CHAINS = {"A": [8], "B": [1, 1, 1, 5], "C": [1, 6, 1], "D": [2, 2, 4]}
_LINKS = 20


def hop():
    yield _hop("One worker's exit to its dependent's start", most=4)


def sandbox():
    with rig() as project, patch.dict(os.environ, project.env, clear=True):
        project.task("TP-1", 600)
        project.start()
        project.await_starts(1)
        (file,) = project.root.glob(".git/taskplane/*/lane-1/sandbox.json")
        lanes = Sandbox.model_validate_json(file.read_bytes())
        bare = seconds(_start_agent, Sandbox(), project.root, repeats=50)
        for backend in ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"]:
            chosen = lanes.model_copy(update={"backend": backend})
            added = seconds(_start_agent, chosen, project.root, repeats=50) - bare
            beside = f"the call alone takes {bare * 1000:.0f} ms"
            yield Figure(f"What the sandbox adds to a call, with {backend}", added * 1000, " ms", beside, 50)


def _start_agent(sandbox, folder):
    agent = AgentChoice(name="claude", protocol="claude", command=("true",))
    sandbox = sandbox_for_agent(sandbox, agent, os.environ)
    environment = sandbox.environment(os.environ, folder)
    subprocess.run(sandbox.command(agent.argv, folder, environment), cwd=folder, env=environment, check=True)


def large():
    yield _hop("The same in a repository of 20,000 files", files=20_000, most=4)


def remote():
    with two_nodes() as cluster:
        yield _hop("The hop in local lanes, beside an idle cluster")
        yield _hop("The hop in lanes on that cluster", cluster=cluster)
        with rig(cluster=cluster) as project:
            project.task("TP-1", 600)
            project.start()
            project.await_starts(1)
            beside = f"the engine has {resident_mb(project.engine()):.0f} MB"
            yield Figure(
                "The memory of the engine's Ray process", resident_mb(project.ray_child()), " MB", beside
            )
            yield Figure(
                "The memory of Taskplane's actor on a node", max(map(resident_mb, actors(cluster))), " MB"
            )
            (holder,) = actors(cluster, "Holder")
            yield Figure("The memory of the actor that holds a lane's room", resident_mb(holder), " MB")


def skewed():
    with rig(lanes=4) as project:
        for prefix, sleeps in _CHAINS.items():
            for n, sleep in enumerate(sleeps):
                project.task(f"{prefix}-{n}", sleep, after=[f"{prefix}-{n - 1}"] * (n > 0))
        project.finish()
        took = project.times("end")[-1] - project.times("start")[0]
    path = max(map(sum, _CHAINS.values()))
    yield Figure("Four uneven chains", took / path, "×", f"{took:.2f} s; the critical path is {path} s", 1.15)


def _hop(work, files=0, most=math.inf, cluster=None):
    with rig(cluster=cluster) as project:
        for n in range(files):
            project.write(f"src/{n // 100}/{n}.py", f"VALUE = {n}\n")
        for n in range(_LINKS):
            project.task(f"TP-{n}", 0, after=[f"TP-{n - 1}"] * (n > 0))
        project.finish()
        ends, starts = project.times("end")[:-1], project.times("start")[1:]
        took = statistics.median(start - end for end, start in zip(ends, starts, strict=True))
        project.git("branch", "bare")
        bare = seconds(_bare_hop, project, repeats=_LINKS - 1)
    return Figure(
        work, took / bare, "×", f"{took * 1000:.0f} ms; the bare commands {bare * 1000:.0f} ms", most
    )


def _bare_hop(project):
    """Commit, merge, reset the tree, and run the agent, whose work is the next round's commit."""
    git = project.git
    git("add", "-A")
    git("commit", "-qm", "Work", "--allow-empty")
    tree = git("merge-tree", "--write-tree", "bare", "HEAD")
    git("update-ref", "refs/heads/bare", git("commit-tree", tree, "-p", "bare", "-p", "HEAD", "-m", "Merge"))
    git("checkout", "-qfB", "lane", "bare")
    git("clean", "-qffd")
    project.write("STATUS.md", f"- [ ] {tree}\n")
    project.env |= {"TASKPLANE_TASK_ID": "TP-0", "TASKPLANE_TASK_DIR": str(project.root)}
    project.exec(*AGENT).check_returncode()
