"""The time between one task's work and the next."""

import math
import statistics

from benchmarks.figure import Figure
from benchmarks.rig import AGENT, actors, resident_mb, rig, seconds, two_nodes

_CHAINS = {"A": [8], "B": [1, 1, 1, 5], "C": [1, 6, 1], "D": [2, 2, 4]}
_LINKS = 20


def hop():
    yield _hop("One worker's exit to its dependent's start", most=4)


def large():
    yield _hop("The same in a repository of 20,000 files", files=20_000, most=2.5)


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
