"""`AutopilotProject` and `CrossRepoProject` with no engine, runner, tmux or agent process.

The repositories, the journal and the commands are real. A command runs in the test's own process, and what
it sends to the engine goes to a `SimulatedRun`, which has finished or paused before the command continues.
"""

import io
import json
import os
import signal
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from unittest.mock import patch

import anyio

from support.autopilot_project import AutopilotProject
from support.crossrepo_project import CrossRepoProject
from support.simulated_run import SimulatedRun
from support.turns import WORK, Scripts
from taskplane.cli import app
from taskplane.cli.terminal import questions
from taskplane.core.events import RunStarted
from taskplane.journal.store import Journal
from taskplane.operations import engine_client
from taskplane.util import redaction
from taskplane.views.status import batch_status

_TASK_ROLES = ("worker", "tester", "supervisor")


@contextmanager
def _own_process_state():
    """A command takes its process for its own, so what it changes there must not reach another test."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGHUP, signal.SIGTERM)}
    redaction._secrets.cache_clear()
    try:
        yield
    finally:
        redaction._secrets.cache_clear()
        for number, handler in handlers.items():
            signal.signal(number, handler)


class Simulated:
    restarts = False  # Whether the run is replayed from its journal after every action.

    def __init__(self, scratch):
        super().__init__(scratch.resolve(), "my pröject $x")
        self._scripts = Scripts(running=lambda: sorted(self._run.batch.lanes.values()))

    # Scripting. `Scripts` says what a turn is.

    def script_agents(self):
        """With no script, a worker does its usual work and a reviewer approves."""

    def says(self, role, goal, *turns):
        self._scripts.add(role, goal, turns)

    def script(self, id, does, role="worker"):
        assert not isinstance(does, str), "a simulated agent runs no shell; see support/turns.py"
        self.says(role, id, does)

    def task(self, id, does=WORK, **details):
        super().task(id, does, **details)

    # Acting.

    def run(self, *arguments, code=0):
        output = io.StringIO()
        assert self._call(arguments, output, output) == code, output.getvalue()
        return output.getvalue()

    def json(self, *arguments):
        self._call([*arguments, "--json"], output := io.StringIO(), io.StringIO())
        return json.loads(output.getvalue())

    def commit_by_hand(self):
        """On the orch branch. Returns the commit."""
        branch = self._run.batch.names.orch_branch
        commit = self.git("commit-tree", f"{branch}^{{tree}}", "-p", branch, "-m", "By hand")
        self.git("update-ref", f"refs/heads/{branch}", commit)
        return commit

    def _call(self, arguments, stdout, stderr):
        """Returns the exit code."""
        with (
            _own_process_state(),
            chdir(self.root),
            patch.dict(os.environ, self.env, clear=True),
            patch.object(sys, "argv", ["taskplane", *map(str, arguments)]),
            patch.object(engine_client, "send", self._receive),
            patch.object(questions, "in_foreground", lambda: False),  # Or `pytest -s` would wait for keys.
            redirect_stdout(stdout),
            redirect_stderr(stderr),
        ):
            try:
                app.main()
            except SystemExit as exit:
                return exit.code

    def _receive(self, workspace, id, *events, notify):
        engine_client.make_runtime_folder(workspace)
        with Journal.open(workspace.journal, write=True) as journal:
            if isinstance(events[0], RunStarted):
                journal.append(id, events)
                events = ()
            anyio.run(self._settle, workspace, journal, id, events)

    async def _settle(self, workspace, journal, id, events):
        self._run = SimulatedRun(workspace, journal, id, self._scripts)
        for event in events:
            self._run.feed(event)
        await self._run.settle(self.restarts)
        if id in journal.batch_ids()[-1:]:
            workspace.state_file.write_text(
                batch_status(self._run.batch, self._run.layout, None).model_dump_json()
            )

    # Looking.

    def asked(self, goal=None):
        calls = [each for each in self._scripts.calls if each.role not in _TASK_ROLES]
        if goal:
            return [each.role for each in calls if each.subject == goal]
        return [f"{each.role}/{each.subject}" for each in calls]

    def heard(self, role, goal, turn=1):
        return self._scripts.calls_of(role, goal)[turn - 1].prompt

    def running_at(self, role, subject):
        """The tasks and agent calls that had a lane when it was first called."""
        return self._scripts.calls_of(role, subject)[0].running

    def calls(self, role="worker"):
        return [each.subject for each in self._scripts.calls if each.role == role]

    def prompt(self, id, call=1):
        """What the run gives the worker. Only a real test shows that the template has a place for it."""
        return self.heard("worker", id, call)


class SimulatedAutopilotProject(Simulated, AutopilotProject):
    pass


class SimulatedCrossRepoProject(Simulated, CrossRepoProject):
    pass
