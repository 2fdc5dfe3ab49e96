"""Keeping agents in their lane, although tasks name the operator's checkout by its absolute path."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from taskplane.agents.events import ToolCall

_PATH = r"(?:~|\$HOME|\$\{HOME\})?(?:/[\w.@+-]*[\w@+-])+"
_STARTS, _ENDS = r"(?<![\w./~$}-])", r"(?![\w@+-]|\.\w)"
_HOME = re.compile(r"~|\$HOME|\$\{HOME\}")
_WRITES = re.compile(
    r"(?<![0-9&=-])>(?!&|\s*/dev/null)|\bsed\s.*-i|\b(?:cp|mv|rm|ln|tee|touch|mkdir|chmod|patch|rsync|cd)\s"
    r"|\bgit\s.*\b(?:add|am|apply|checkout|clean|commit|merge|mv|rebase|reset|restore|rm|stash|switch)\b"
)


@dataclass(frozen=True)
class CheckoutPathRewriter:
    lanes: Mapping[Path, Path]  # By the checkout; which stands for itself if the task has no worktree of it.

    def redirect(self, text: str) -> str:
        """`text` with each path into a checkout leading into the lane instead."""
        # The longest first, as worktrees and other checkouts may lie within a checkout.
        known = sorted(map(str, {*self.lanes, *self.lanes.values()}), key=len, reverse=True)
        own = "|".join(map(re.escape, known))
        return re.sub(f"{_STARTS}(?:(?P<own>{own}){_ENDS}|{_PATH})", self._redirected, text)

    def strays(self, call: ToolCall, workdir: Path) -> Iterator[str]:
        """What a tool call writes in a checkout. Of a shell command, that can only be suspected."""
        ours = [lane for lane in self.lanes.values() if lane not in self.lanes]
        for path in (Path(os.path.realpath(workdir / os.path.expanduser(each))) for each in call.writes):  # noqa: PTH111
            if any(map(path.is_relative_to, self.lanes)) and not any(map(path.is_relative_to, ours)):
                yield f"wrote to {path}"
        if _WRITES.search(call.command) and self.redirect(call.command) != call.command:
            yield f"may have written there with `{' '.join(call.command.split())}`"

    def _redirected(self, found: re.Match[str]) -> str:
        if found["own"]:
            run_files = found.string.startswith("/.pi/runtime/", found.end())
            return found[0] if run_files else str(self.lanes.get(Path(found[0]), found[0]))
        parts = found[0].split("/")  # It may reach a checkout from the home folder, or through a link.
        for end in range(min(len(parts), 32), 1, -1):
            folder = _HOME.sub(lambda _: str(Path.home()), "/".join(parts[:end]), count=1)
            if lane := self.lanes.get(Path(os.path.realpath(folder))):
                return "/".join([str(lane), *parts[end:]])
        return found[0]
