"""Sends SIGKILL to one project's processes at random moments."""

import os
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from support.project import WATCHDOG

# With weights, as an agent is seldom there.
KINDS = {"engine": 3, "watchdog": 3, "runner": 3, "agent": 6, "tmux": 1}
_MARKS = {"taskplane.daemon": "engine", "taskplane.runner.main": "runner", "agent.sh": "agent"}
_LONGEST_WAIT = 15


def kind_of(process):
    with suppress(psutil.Error, OSError):
        if os.getsid(process.pid) != process.pid or not (words := process.cmdline()):
            return None  # Each kind leads a session.
        if (parent := process.parent()) and parent.cmdline() == words:
            return None  # A fork that is about to become something else, such as git.
        if Path(words[0]).name.startswith("tmux"):
            return "tmux"
        if any(word.endswith(WATCHDOG) for word in words):
            return "watchdog"
        return next((kind for mark, kind in _MARKS.items() if any(w.endswith(mark) for w in words)), None)
    return None


class Killer:
    def __init__(self, project, random, most):
        self._project, self._random, self._most = project, random, most
        self._over = threading.Event()
        self._hit = {}  # A process may be seen again while it dies, and counts once.
        self.reboots = 0

    @property
    def kills(self):
        return Counter(self._hit.values())

    @contextmanager
    def at_large(self):
        with ThreadPoolExecutor(1) as pool:
            hunt = pool.submit(self._hunt)
            try:
                yield
            finally:
                self._over.set()
                hunt.result()

    def _hunt(self):
        while self.kills.total() < self._most and self._await_moment():
            if not (victims := self._victims()):
                continue
            luck = self._random.random()
            if luck < 0.06:
                self._reboot()
            elif luck < 0.16:
                self._kill(self._random.sample(victims, min(len(victims), self._random.randint(2, 3))))
            else:
                counts = Counter(kind for _, kind in victims)
                self._kill(self._random.choices(victims, [KINDS[k] / counts[k] for _, k in victims]))

    def _victims(self):
        """Only a reboot takes the engine and its watchdog at once, as each restarts the other."""
        found = [(each, kind_of(each)) for each in self._project.processes() if each not in self._hit]
        spared = {None, "engine", "watchdog"}
        if {kind for _, kind in found} >= {"engine", "watchdog"}:
            spared.remove(self._random.choices(["engine", "watchdog"], [3, 1])[0])
        return [(each, kind) for each, kind in found if kind not in spared]

    def _await_moment(self):
        """The pace is the batch's own, so that a slow machine still gets somewhere between kills."""
        goal, deadline = self._progress() + self._random.randint(0, 26), time.monotonic() + _LONGEST_WAIT
        while self._progress() < goal and time.monotonic() < deadline and not self._over.wait(0.02):
            pass
        return not self._over.wait(self._random.uniform(0, 0.3))

    def _progress(self):
        logs = (self._project.control / "diary", self._project.root / ".pi/runtime/engine.log")
        return sum(log.read_bytes().count(b"\n") for log in logs if log.exists())

    def _reboot(self):
        """Git, the checks and the operator's command die too, though they do not count."""
        self.reboots += 1
        while living := self._project.processes():
            self._kill([(each, kind_of(each)) for each in living])

    def _kill(self, victims):
        hit = {}
        for process, kind in victims:
            with suppress(psutil.NoSuchProcess):
                if process.status() != psutil.STATUS_ZOMBIE:
                    process.kill()
                    hit |= {process: kind} if kind else {}
        with (self._project.control / "kills").open("a") as log:
            print(f"{time.time():.3f}", *(f"{kind}:{each.pid}" for each, kind in hit.items()), file=log)
        self._hit |= hit
