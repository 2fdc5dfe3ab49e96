"""Shows all lanes of a batch side by side, in a tmux session that ends when its one viewer detaches.

A tile only draws a lane's feed, so nothing that happens to the tile affects the lane. A `TileManager` runs in
a background window, and adds and removes tiles as lanes start and end.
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

_POLL_SECONDS = 0.3
_ATTACH_SECONDS = 10  # How long to wait for the viewer, whose tmux may fail to attach.


class TiledView(Model):
    socket: str
    session_prefix: str  # A lane's session is named with this prefix and the lane's number.
    feed_path_parts: tuple[str, str]  # The path of a lane's feed, before and after the lane's number.
    engine_lock: Path
    on_cluster: bool

    def remote_lanes(self) -> set[int]:
        """Return the lanes on cluster nodes, which have no session here but a feed that the engine copies."""
        if not (self.on_cluster and is_locked(self.engine_lock)):
            return set()
        stem = Path(self.feed_path_parts[0])
        suffixes = (folder.name.removeprefix(stem.name) for folder in stem.parent.glob(f"{stem.name}*"))
        lanes = filter(str.isdecimal, suffixes)
        return {int(lane) for lane in lanes if Path(lane.join(self.feed_path_parts)).exists()}

    def open(self) -> list[str]:
        """Start the session, and return the command that attaches to it."""
        tmux, name = Tmux(self.socket), f"{self.session_prefix}view-{os.getpid()}"
        manager = module_command("taskplane.hosts.tmux.tiles", name, self.model_dump_json())
        tmux.start_session(name, manager, "all lanes")
        option = ["set-option", "-t", f"={name}:"]
        return tmux.attach_argv(
            name,
            [*option, session_options.TILED_OPTION, "on"],
            [*option, "destroy-unattached", "on"],
            # A viewer who came from a session of this server returns to one when the batch ends.
            [*option, "detach-on-destroy", "off" if tmux.is_inside_server(name) else "on"],
        )


class TileManager:
    def __init__(self, name: str, view: TiledView) -> None:
        self._name, self._view, self._tmux = name, view, Tmux(view.socket)
        self._tiles: dict[int, str] = {}  # The pane ID of each lane's tile.
        self._hidden = 0

    def run(self) -> None:
        deadline = time.monotonic() + _ATTACH_SECONDS
        try:
            while self._update(awaits_viewer=time.monotonic() < deadline):
                time.sleep(_POLL_SECONDS)
        finally:
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            self._tmux.end_session(self._name)

    def _update(self, *, awaits_viewer: bool) -> bool:
        """Update the tiles. Return whether the batch is still running and somebody is still watching."""
        ok, lines = self._tmux.run(["list-panes", "-aF", "#{pane_id} #{session_attached} #{session_name}"])
        rows = [line.split(" ", 2) for line in lines] if ok else []
        own_panes = {pane: int(viewers) for pane, viewers, session in rows if session == self._name}
        lane_session = re.compile(rf"{re.escape(self._view.session_prefix)}(\d+)")
        matches = (lane_session.fullmatch(session) for *_, session in rows)
        lanes = {int(match[1]) for match in matches if match} | self._view.remote_lanes()
        self._tiles = {lane: pane for lane, pane in self._tiles.items() if pane in own_panes}
        if not own_panes or not (awaits_viewer or any(own_panes.values())):
            return False
        for lane in self._tiles.keys() - lanes:
            self._tmux.run(["kill-pane", "-t", self._tiles.pop(lane)])
            self._arrange()
        for lane in sorted(lanes - self._tiles.keys()):
            if not self._add(lane):
                break
        self._show_hidden_count(len(lanes) - len(self._tiles))
        return bool(lanes) or is_locked(self._view.engine_lock)

    def _add(self, lane: int) -> bool:
        """Add a lane's tile, keeping the tiles in order. Return whether the window had room for it."""
        if before := [other for other in self._tiles if other < lane]:
            choices = [["split-window", how, "-t", self._tiles[max(before)]] for how in ("-dv", "-dh")]
        elif self._tiles:
            choices = [["split-window", how, "-t", self._tiles[min(self._tiles)]] for how in ("-bdv", "-bdh")]
        else:
            choices = [["new-window", "-t", f"={self._name}:"]]
        tile = module_command("taskplane.runner.output.pane", str(lane).join(self._view.feed_path_parts))
        for command in choices:
            created, lines = self._tmux.run([*command, "-c", "/", "-P", "-F", "#{pane_id}", "--", *tile])
            if created and lines:
                pane = self._tiles[lane] = lines[0]
                lock = session_options.lock_pane(pane, f"lane {lane}")
                self._tmux.run(*lock, *session_options.label_tiles(pane))
                self._arrange()
                return True
        return False

    def _arrange(self) -> None:
        if pane := next(iter(self._tiles.values()), None):
            self._tmux.run(["select-layout", "-t", pane, "tiled"])

    def _show_hidden_count(self, hidden: int) -> None:
        if hidden != self._hidden:
            self._hidden = hidden
            notice = f"no room for {hidden} more · " if hidden else ""
            self._tmux.run(["set-option", "-t", f"={self._name}:", session_options.NOTICE_OPTION, notice])


if __name__ == "__main__":
    signal.signal(signal.SIGHUP, lambda *_: sys.exit())
    print("Waiting for a lane to show.")
    TileManager(sys.argv[1], TiledView.model_validate_json(sys.argv[2])).run()
