"""All lanes of a batch side by side, in a session that lasts while its one viewer looks.

A tile only draws a lane's feed, so nothing that happens to it reaches the lane. The keeper, in a window
behind the tiles, adds and removes them as lanes come and go.
"""

import os
import re
import signal
import sys
import time
from pathlib import Path

from taskplane.hosts.tmux import session_options
from taskplane.hosts.tmux.sessions import Tmux
from taskplane.util.files import is_locked
from taskplane.util.model import Model
from taskplane.util.processes import module_command

_LOOK_SECONDS = 0.3
_ARRIVAL_SECONDS = 10  # For the viewer, whose tmux may fail to attach.


class TiledView(Model):
    socket: str
    stem: str  # A lane's session is called this and its number.
    feed: tuple[str, str]  # A lane's feed is these two with its number in between.
    engine_lock: Path
    on_cluster: bool

    def mirrored_lanes(self) -> set[int]:
        """A lane on a node has no session here, only the feed that a running engine copies."""
        if not (self.on_cluster and is_locked(self.engine_lock)):
            return set()
        stem = Path(self.feed[0])
        numbers = (each.name.removeprefix(stem.name) for each in stem.parent.glob(f"{stem.name}*"))
        return {int(each) for each in numbers if each.isdecimal() and Path(each.join(self.feed)).exists()}

    def open(self) -> list[str]:
        """Start the session. Returns the command that shows it."""
        tmux, name = Tmux(self.socket), f"{self.stem}view-{os.getpid()}"
        keeper = module_command("taskplane.hosts.tmux.tiles", name, self.model_dump_json())
        tmux.start_session(name, keeper, "all lanes")
        option = ["set-option", "-t", f"={name}:"]
        return tmux.attach_argv(
            name,
            [*option, session_options.TILED, "on"],
            [*option, "destroy-unattached", "on"],
            # Whoever came from a session of this server goes back to one when the batch ends.
            [*option, "detach-on-destroy", "off" if tmux.is_around_us(name) else "on"],
        )


class TileManager:
    def __init__(self, name: str, view: TiledView) -> None:
        self._name, self._view, self._tmux = name, view, Tmux(view.socket)
        self._tiles: dict[int, str] = {}  # Panes, by lane.
        self._hidden = 0

    def run(self) -> None:
        deadline = time.monotonic() + _ARRIVAL_SECONDS
        try:
            while self._look(may_be_early=time.monotonic() < deadline):
                time.sleep(_LOOK_SECONDS)
        finally:
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            self._tmux.end_session(self._name)

    def _look(self, *, may_be_early: bool) -> bool:
        """Returns whether there is more to show, and someone to show it to."""
        listing = self._tmux.run(["list-panes", "-aF", "#{pane_id} #{session_attached} #{session_name}"])
        rows = [line.split(" ", 2) for line in listing[1]] if listing[0] else []
        ours = {pane: viewers != "0" for pane, viewers, session in rows if session == self._name}
        named = (re.fullmatch(rf"{re.escape(self._view.stem)}(\d+)", session) for *_, session in rows)
        lanes = {int(match[1]) for match in named if match} | self._view.mirrored_lanes()
        self._tiles = {lane: pane for lane, pane in self._tiles.items() if pane in ours}
        if not ours or not (may_be_early or any(ours.values())):
            return False
        for lane in self._tiles.keys() - lanes:
            self._tmux.run(["kill-pane", "-t", self._tiles.pop(lane)])
            self._arrange()
        for lane in sorted(lanes - self._tiles.keys()):
            if not self._add(lane):
                break
        self._tell_of(len(lanes) - len(self._tiles))
        return bool(lanes) or is_locked(self._view.engine_lock)

    def _add(self, lane: int) -> bool:
        """In the order of the lanes. Returns whether there was room."""
        if before := [each for each in self._tiles if each < lane]:
            ways = [["split-window", way, "-t", self._tiles[max(before)]] for way in ("-dv", "-dh")]
        elif self._tiles:
            ways = [["split-window", way, "-t", self._tiles[min(self._tiles)]] for way in ("-bdv", "-bdh")]
        else:
            ways = [["new-window", "-t", f"={self._name}:"]]
        tile = module_command("taskplane.runner.output.pane", str(lane).join(self._view.feed))
        for way in ways:
            made, lines = self._tmux.run([*way, "-c", "/", "-P", "-F", "#{pane_id}", "--", *tile])
            if made and lines:
                pane = self._tiles[lane] = lines[0]
                self._tmux.run(
                    *session_options.guard_pane(pane, f"lane {lane}"), *session_options.label_tiles(pane)
                )
                self._arrange()
                return True
        return False

    def _arrange(self) -> None:
        if pane := next(iter(self._tiles.values()), None):
            self._tmux.run(["select-layout", "-t", pane, "tiled"])

    def _tell_of(self, hidden: int) -> None:
        if hidden != self._hidden:
            self._hidden = hidden
            words = f"no room for {hidden} more · " if hidden else ""
            self._tmux.run(["set-option", "-t", f"={self._name}:", session_options.NOTICE, words])


if __name__ == "__main__":
    signal.signal(signal.SIGHUP, lambda *_: sys.exit())
    print("Waiting for a lane to show.")
    TileManager(sys.argv[1], TiledView.model_validate_json(sys.argv[2])).run()
