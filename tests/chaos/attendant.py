"""The operator, who does only what the docs ask of one. Anything else that a batch needs is a violation."""

import json
import signal
import time
from collections import Counter

from support.project import TASKPLANE

from chaos.killer import kind_of

_BATCH_SECONDS = 900
_MOST_LOSSES = 10


class Attendant:
    def __init__(self, project, random, killer):
        self._project, self._random, self._killer = project, random, killer
        self._reboots_dealt_with = 0
        self._deadline = time.monotonic() + _BATCH_SECONDS
        self.commands = Counter()

    def see_through(self):
        while True:
            self._await_engines_end()
            time.sleep(self._random.choice([0, 0, self._random.uniform(0, 2)]))
            if not (output := self._run("orch-status", "--json")):
                continue
            if (status := json.loads(output))["phase"] == "completed":
                return
            if command := self._next_command(status):
                self.commands[command[0]] += 1
                reboots = self._killer.reboots
                if self._run(*command) is not None:
                    self._reboots_dealt_with = reboots

    def _await_engines_end(self):
        assert time.monotonic() < self._deadline, "the batch does not end"
        for engine in [each for each in self._project.processes() if kind_of(each) in ("engine", "watchdog")]:
            while kind_of(engine):
                assert time.monotonic() < self._deadline, "the batch hangs"
                time.sleep(0.05)

    def _next_command(self, status):
        if status["phase"] == "idle":
            return "orch", "all", "--detach"
        if status["enginePid"]:
            return None
        if not status["atRest"]:
            assert self._killer.reboots > self._reboots_dealt_with, "the engine was not restarted"
            return "orch-resume", "--detach"
        assert not status["errors"], f"the batch stopped: {status['errors']}"
        for question in status["questions"]:
            if question["symptom"] == "segment_wanted":
                return "orch-answer", question["id"], "add-segment"
            assert question["symptom"] in ("merger_crashed", "interrupted"), f"it asks: {question}"
            return "orch-answer", question["id"], "merge"
        failed = next((task for task in status["tasks"] if task["status"] == "failed"), None)
        assert failed, f"the batch rests as {status['phase']}, for no reason"
        return ("orch-retry", failed["taskId"]) if self._is_past_a_limit(failed) else None

    def _is_past_a_limit(self, task):
        """Taskplane gives up on a task that keeps losing its runner, or whose supervisor dies twice."""
        if not (output := self._run("events", "--json")):
            return False
        events = [
            each for each in map(json.loads, output.splitlines()) if each.get("taskId") == task["taskId"]
        ]
        losses = sum(each.get("outcome") == "interrupted" for each in events)
        unadvised = "no advice: the supervisor scripted was killed" in task["exitReason"]
        assert losses > _MOST_LOSSES or unadvised, f"{task['taskId']} failed: {task['exitReason']}"
        return True

    def _run(self, *arguments):
        """Its output; None if it was killed, or every engine that it started was."""
        done = self._project.exec(*TASKPLANE, *arguments)
        if done.returncode == -signal.SIGKILL or "the engine does not answer" in done.stderr:
            return None
        assert done.returncode == 0, f"`{' '.join(arguments)}` failed: {done.stdout}{done.stderr}"
        return done.stdout
