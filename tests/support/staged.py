"""A batch on a cluster with no Ray: the test plays the engine, and writes the journal and the feeds."""

import os

from support.simulation import Simulation, task
from taskplane.core import events as e
from taskplane.journal.store import Journal
from taskplane.runner.output import feed
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.util.files import try_lock
from taskplane.worktrees.run_paths import RunPaths

NO_ROOM = "a node with 1 CPU free"
LOST_HEAD = e.TroubleSeen(trouble=e.Trouble(symptom="lost_head", evidence="head:6379 does not answer"))


def ssh_command(node):
    """Longer than a terminal is wide."""
    return f"ssh -t {node} 'env TMUX_TMPDIR=/{'long' * 20} tmux -L taskplane attach -t =on-{node}'"


class StagedBatch(Simulation):
    """TP-1 runs on alpha, TP-2 waits for a node, and TP-3 for a lane."""

    def __init__(self, project):
        self._journaled = None
        super().__init__(task("TP-1"), task("TP-2"), task("TP-3"), lanes=2)
        start = {"overrides": e.Overrides(cluster="head:6379"), "time": now()}
        self.journal[0] = self.journal[0].model_copy(update=start)
        self.restart()
        self.workspace = Workspace.find(project.root)
        self.layout = RunPaths.of(self.workspace, self.batch)
        self.workspace.runtime.mkdir()
        self.engine = try_lock(self.workspace.engine_lock)
        self.workspace.engine_lock.write_text(str(os.getpid()))
        self._journaled = 0
        self.place("TP-1", "alpha")
        self.feed(e.NodeAwaited(task_id="TP-2", attempt=1, why=NO_ROOM))

    def feed(self, event):
        super().feed(event)
        if self._journaled is not None:
            with Journal.open(self.workspace.journal, write=True) as journal:
                journal.append("b", self.journal[self._journaled :])
            self._journaled = len(self.journal)

    def place(self, id, node):
        where = {"session": f"on-{node}", "ssh_command": ssh_command(node), "worktrees": {".": f"/{node}/w"}}
        self.feed(
            e.LanePlaced(task_id=id, attempt=self.batch.work_item(id).last_attempt.number, node=node, **where)
        )

    def feed_of(self, lane):
        self.layout.lane_folder(lane).mkdir(parents=True, exist_ok=True)
        return self.layout.lane_folder(lane) / feed.FEED_FILE

    def say(self, lane, words):
        feed.append(
            self.feed_of(lane), feed.FeedEntry("words", words, f"lane {lane} · {self.batch.lanes[lane]}")
        )
