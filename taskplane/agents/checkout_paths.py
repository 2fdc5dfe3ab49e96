"""Keeps agents in their lane even when a task names the operator's checkout by its absolute path."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from taskplane.agents.events import ToolCall

_PATH = r"(?:~|\$HOME|\$\{HOME\})?(?:/[\w.@+-]*[\w@+-])+"
_PATH_START, _PATH_END = r"(?<![\w./~$}-])", r"(?![\w@+-]|\.\w)"
_HOME = re.compile(r"~|\$HOME|\$\{HOME\}")
_WRITING_COMMAND = re.compile(
    r"(?<![0-9&=-])>(?!&|\s*/dev/null)|\bsed\s.*-i|\b(?:cp|mv|rm|ln|tee|touch|mkdir|chmod|patch|rsync|cd)\s"
    r"|\bgit\s.*\b(?:add|am|apply|checkout|clean|commit|merge|mv|rebase|reset|restore|rm|stash|switch)\b"
)


@dataclass(frozen=True)
class CheckoutPathRewriter:
    lanes: Mapping[Path, Path]  # Each checkout's worktree, or the checkout itself if the task has none.

    def redirect(self, text: str) -> str:
        """Return `text` with each path inside a checkout replaced by the same path inside the lane."""
        # The longest path comes first, because worktrees and other checkouts may lie inside a checkout.
        known = sorted(map(str, {*self.lanes, *self.lanes.values()}), key=len, reverse=True)
        roots = "|".join(map(re.escape, known))
        return re.sub(f"{_PATH_START}(?:(?P<root>{roots}){_PATH_END}|{_PATH})", self._redirect_match, text)

    def checkout_writes(self, call: ToolCall, workdir: Path) -> Iterator[str]:
        """Describe what a tool call writes inside a checkout. For a shell command, this is only a guess."""
        worktrees = [lane for lane in self.lanes.values() if lane not in self.lanes]
        for written in call.writes:
            path = Path(os.path.realpath(workdir / os.path.expanduser(written)))  # noqa: PTH111
            if any(map(path.is_relative_to, self.lanes)) and not any(map(path.is_relative_to, worktrees)):
                yield f"wrote to {path}"
        if _WRITING_COMMAND.search(call.command) and self.redirect(call.command) != call.command:
            yield f"may have written there with `{' '.join(call.command.split())}`"

    def _redirect_match(self, match: re.Match[str]) -> str:
        if match["root"]:
            is_runtime_file = match.string.startswith("/.pi/runtime/", match.end())
            return match[0] if is_runtime_file else str(self.lanes.get(Path(match[0]), match[0]))
        parts = match[0].split("/")  # The path may reach a checkout through `~` or a symlink.
        for end in range(min(len(parts), 32), 1, -1):
            folder = _HOME.sub(lambda _: str(Path.home()), "/".join(parts[:end]), count=1)
            if lane := self.lanes.get(Path(os.path.realpath(folder))):
                return "/".join([str(lane), *parts[end:]])
        return match[0]
