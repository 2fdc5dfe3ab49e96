"""Shows a lane on a cluster node from the local copy of its feed, with its ssh command in the footer."""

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

_POLL_SECONDS = 0.2


class RemotePane:
    def __init__(self, run: RunReader, lane: int) -> None:
        self._run, self._batch, self._lane = run, run.batch, lane
        self._feed, self._offset = run.paths.lane_folder(lane) / FEED_FILE, 0
        self._footer, self._keyboard = Footer(), Keyboard()

    def follow(self) -> None:
        """Show the lane until Ctrl-C, or until no more output can come."""
        with suppress(KeyboardInterrupt), borrowed_terminal(self._footer, self._keyboard):
            while self._draw():
                list(self._keyboard.lines(_POLL_SECONDS))  # What is typed reaches no program.
        if self._batch.idle:
            say(f"The batch is idle: {self._batch.phase}.")
            return
        if not self._run.engine_pid:
            say("No engine runs to follow the lane; `taskplane orch-resume` starts one.")
        if placement := self._batch.lane_placements.get(self._lane):
            say(f"Lane {self._lane} is on {placement.node}:\n{placement.ssh_command}")

    def _draw(self) -> bool:
        """Print the new output, and return whether more can come."""
        self._keyboard.disable_echo()  # On every frame, because suspending the command restores the echo.
        self._run.refresh()
        entries, self._offset = pane.read_new_entries(self._feed, self._offset)
        if entries:
            print(pane.render_entries(entries, self._footer.size[0]), end="", flush=True)
        self._footer.show(self._footer_lines(), hide_cursor=True)
        return bool(self._run.engine_pid and not self._batch.idle)

    def _footer_lines(self) -> list[Text]:
        """Return the footer. It is rebuilt each time, as the lane may move between attempts."""
        placement, id = self._batch.lane_placements.get(self._lane), self._batch.lanes.get(self._lane)
        why = self._batch.work_item(id).last_attempt.awaits_node if id else ""
        if awaits_head(self._batch):
            why = "the cluster"
        name = f"lane {self._lane}" + (f" on {placement.node}" if placement else "")
        facts = (name, id or "idle", "Ctrl-C leaves it running", f"waits for {why}" if why else "")
        bar = Text(one_line(printable(" · ".join(filter(None, facts)))), "reverse")
        ssh = [Text(printable(placement.ssh_command), overflow="fold")] if placement else []
        return [Text(), bar, *ssh]
