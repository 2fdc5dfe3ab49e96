"""A lane on a node, drawn in this terminal from the copy of its feed. Its ssh command stays at the foot."""

from contextlib import suppress

from rich.text import Text

from taskplane.cli.context import say
from taskplane.cli.terminal.footer import Footer
from taskplane.cli.terminal.keyboard import Keyboard
from taskplane.cli.terminal.live import borrowed_terminal
from taskplane.operations.runs import RunReader
from taskplane.runner.output import pane
from taskplane.runner.output.feed import FEED_FILE
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.text import printable
from taskplane.views.status import awaits_head

_LOOK_SECONDS = 0.2


class RemotePane:
    def __init__(self, run: RunReader, lane: int) -> None:
        self._run, self._batch, self._lane = run, run.batch, lane
        self._feed, self._offset = run.layout.lane_folder(lane) / FEED_FILE, 0
        self._footer, self._keyboard = Footer(), Keyboard()

    def follow(self) -> None:
        """Until Ctrl-C, or until no more can come."""
        with suppress(KeyboardInterrupt), borrowed_terminal(self._footer, self._keyboard):
            while self._draw():
                list(self._keyboard.lines(_LOOK_SECONDS))  # What is typed reaches no program.
        if self._batch.idle:
            say(f"The batch rests: {self._batch.phase}.")
            return
        if not self._run.engine_pid:
            say("No engine runs to follow the lane; `taskplane orch-resume` starts one.")
        if place := self._batch.lane_placements.get(self._lane):
            say(f"Lane {self._lane} is on {place.node}:\n{place.ssh_command}")

    def _draw(self) -> bool:
        """Returns whether more can come."""
        self._keyboard.take_over()  # Again, since it is given back when the command is suspended.
        self._run.refresh()
        entries, self._offset = pane.news(self._feed, self._offset)
        if entries:
            print(pane.drawn(entries, self._footer.size[0]), end="", flush=True)
        self._footer.show(self._foot(), hide_cursor=True)
        return bool(self._run.engine_pid and not self._batch.idle)

    def _foot(self) -> list[Text]:
        """The lane may move between attempts."""
        place, id = self._batch.lane_placements.get(self._lane), self._batch.lanes.get(self._lane)
        why = (
            "the cluster"
            if awaits_head(self._batch)
            else id and self._batch.work_item(id).last_attempt.awaits_node
        )
        name = f"lane {self._lane}" + (f" on {place.node}" if place else "")
        facts = (name, id or "idle", "Ctrl-C leaves it running", why and f"waits for {why}")
        bar = Text(one_line(printable(" · ".join(filter(None, facts)))), "reverse")
        return [Text(), bar, *([Text(printable(place.ssh_command), overflow="fold")] if place else [])]
