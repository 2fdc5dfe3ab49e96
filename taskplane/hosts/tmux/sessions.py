"""Starts, ends and attaches to tmux sessions. Other projects share the server, so it is never ended."""

import os
import time
from collections.abc import Sequence

from libtmux import Server
from libtmux.exc import TmuxCommandNotFound

from taskplane.hosts.tmux import session_options
from taskplane.hosts.tmux.session_options import TmuxCommand
from taskplane.util.errors import UserError

_DEFAULT_SOCKET = "default"
_START_TRIES = 5


class Tmux:
    """A client of one tmux server. Targets begin with `=`, or `lane-1` would also match `lane-10`."""

    def __init__(self, socket: str) -> None:
        self.socket = socket

    def start_session(self, name: str, argv: Sequence[str], title: str) -> None:
        """Create a session and lock its input in one tmux call, so that no key press gets in between."""
        start = ["new-session", "-d", "-s", name, "-c", "/", "-x", "160", "-y", "50"]
        start += ["-P", "-F", session_options.PREFIXES_FORMAT, "--", *argv]
        for attempt in range(_START_TRIES):
            # A server that is exiting with its last session refuses to start another.
            time.sleep(0.05 * attempt)
            started, lines = self.run(start, *session_options.lock_session(name, title))
            if started and lines and (prefixes := session_options.parse_prefix_keys(lines[0])):
                mouse = self.socket != _DEFAULT_SOCKET
                self.run(*session_options.configure_session(name, prefixes, mouse=mouse))
                return
        raise UserError(f"tmux cannot start a session: {' '.join(lines)}", hint="run `taskplane doctor`")

    def has_session(self, name: str) -> bool:
        return self.run(["has-session", "-t", f"={name}"])[0]

    def end_session(self, name: str) -> None:
        if not self.run(["kill-session", "-t", f"={name}"], session_options.UNBIND_UNUSED_KEYS)[0]:
            self.run(session_options.UNBIND_UNUSED_KEYS)  # The session has ended by itself.

    def is_inside_server(self, name: str) -> bool:
        """Whether this process runs in a pane of the server that has the session."""
        inside = os.environ.get("TMUX", "").rsplit(",", 2)[0]
        return [inside] == self.run(["display-message", "-p", "-t", f"={name}:", "#{socket_path}"])[1]

    def attach_argv(self, name: str, *then: TmuxCommand) -> list[str]:
        """Return the command that attaches, or that switches the client if it is in this server already."""
        verb = "switch-client" if self.is_inside_server(name) else "attach-session"
        return ["tmux", "-L", self.socket, *_arguments([verb, "-t", f"={name}"], *then)]

    def external_attach_argv(self, name: str) -> list[str]:
        """Return the attach command for another shell, which may not share our TMUX_TMPDIR."""
        sockets = ["env", f"TMUX_TMPDIR={folder}"] if (folder := os.environ.get("TMUX_TMPDIR")) else []
        # The target has no `=`, which zsh would expand. An exact name wins over a longer one anyway.
        return [*sockets, "tmux", "-L", self.socket, "attach-session", "-t", name]

    def run(self, *commands: TmuxCommand) -> tuple[bool, list[str]]:
        """Run commands until one fails. Return whether all succeeded, and their output or the error."""
        config = None if self.socket == _DEFAULT_SOCKET else os.devnull
        try:
            result = Server(socket_name=self.socket, config_file=config).cmd(*_arguments(*commands))
        except TmuxCommandNotFound:
            return False, ["tmux is not installed"]
        return (False, result.stderr) if result.returncode else (True, result.stdout or result.stderr)


def _arguments(*commands: TmuxCommand) -> list[str]:
    """Join commands with `;`, escaping any word that ends in `;`, where tmux would also split."""
    arguments = []
    for command in commands:
        arguments += [";", *(f"{word[:-1]}\\;" if word.endswith(";") else word for word in command)]
    return arguments[1:]
