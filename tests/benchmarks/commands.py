"""Whole commands, from the start of their process to its end."""

import json
import sqlite3
import sys
from contextlib import closing

from support.project import eventually, steps
from support.simulation import Simulation

from benchmarks.figure import Figure
from benchmarks.rig import rig, seconds
from taskplane.core import events as e
from taskplane.core.models.usage import Usage
from taskplane.journal.store import Journal
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now

_TEXT = {
    "header": "**Size:** M\n\n## Mission\n\n" + "Change the module, and keep its tests green. " * 10,
    "steps": steps("Read the code", "Make the change", "Test it"),
}
_MANY, _EVENTS = 10_000, 100_000


def plan():
    with rig() as project:
        project.backlog(_MANY // 10, **_TEXT)
        tenth = _plan(project)
    with rig() as project:
        project.backlog(_MANY, **_TEXT)
        took = _plan(project)
        reading = seconds(lambda: [path.read_text() for path in project.root.glob("*/*/PROMPT.md")])
    yield Figure("Plan 10,000 tasks", took, " s", f"reading their files takes {reading:.2f} s")
    yield Figure("The same, against 1,000 tasks", took / tenth, "×", f"those take {tenth:.2f} s", 10)
    for order, step in (("rising", -1), ("falling", 1)):
        with rig() as project:
            for n in range(_MANY):
                project.task(f"TP-{n}", after=[f"TP-{n + step}"] * (0 <= n + step < _MANY), **_TEXT)
            yield Figure(f"Plan a chain of 10,000, IDs {order}", _plan(project), " s")


def _plan(project):
    project.commit()
    return seconds(project.run, "orch-plan", "all", "--json", repeats=3)


def status():
    with rig() as project:
        project.backlog(20)
        project.finish()
        python = f"Python starts in {seconds(project.exec, sys.executable, '-c', '', repeats=15):.2f} s"
        yield Figure("`orch-status`, 20 tasks", seconds(project.run, "orch-status", repeats=15), " s", python)
        yield Figure("`--help`", seconds(project.run, "--help", repeats=15), " s", python)


def resume():
    with rig() as project:
        project.backlog(1000, does=3600)
        project.start()
        eventually(lambda: project.times("start"))
        project.power_cut()
        journal = Workspace.find(project.root).journal
        _work_through(journal)
        reading = seconds(_read, journal)
        took = []
        for _ in range(3):
            took.append(seconds(project.run, "orch-resume", "--detach"))
            assert project.state()["succeededTasks"] > 900
            project.power_cut()
    beside = f"reading them as JSON takes {reading:.2f} s"
    yield Figure("Resume with 100,000 events, 1,000 tasks", sorted(took)[1], " s", beside)


def _work_through(path):
    """Journal that nearly all tasks have landed, each after a call of a minute and a half."""
    with Journal.open(path, write=True) as journal:
        run = Simulation()
        run.batch, run.journal = journal.latest_batch(), []
        run.settle()
        tips = run.batch.tips
        run.branch = tips["."]
        while len(run.journal) < _EVENTS:
            for report in _call(run.batch.tasks[id := run.running()[0]]):
                run.feed(report)
            run.settle(id)
        run.feed(e.BranchesMoved(tips=tips))  # Back to the commit that git has.
        journal.append(run.batch.id, [event.model_copy(update={"time": now()}) for event in run.journal])


def _call(state):
    own, who = (
        {"task_id": state.id, "attempt": state.last_attempt.number},
        {"role": "worker", "agent": "timed"},
    )
    yield from (e.AttemptBegan(**own), e.TurnBegan(**own, later=()))
    yield e.CallStarted(**own, **who, model="", steerable=False)
    for n in range(1, 89):
        usage = Usage(input_tokens=1000 * n, output_tokens=100 * n, cost_usd=n / 1000)
        figures = {"usage": usage, "priced": True, "tool_calls": n, "context_percent": n // 2}
        yield e.CallProgressed(**own, **figures, action=f"Read src/{n}.py")
        if n % 22 == 0:
            yield e.BoxesCounted(**own, ticked=n // 22, total=4, step=1, repo=".", done_file=False)
    yield e.CallEnded(**own, **who, **figures, seconds=90, error=None, fault=None, retry_at=None, trace=None)
    yield e.TurnEnded(**own)


def _read(journal):
    with closing(sqlite3.connect(journal)) as connection:
        return [json.loads(body) for (body,) in connection.execute("SELECT body FROM events")]
