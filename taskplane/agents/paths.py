"""Keeping agents in their lane, although tasks name the operator's checkout by its absolute path."""

import os
import re
from collections.abc import Iterator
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
class Whereabouts:
    checkout: Path
    lane: Path

    def redirect(self, text: str) -> str:
        """`text` with each path into the checkout leading into the lane instead."""
        own = f"(?P<lane>{re.escape(str(self.lane))})|(?P<checkout>{re.escape(str(self.checkout))})"
        return re.sub(f"{_STARTS}(?:(?:{own}){_ENDS}|{_PATH})", self._redirected, text)

    def strays(self, call: ToolCall, workdir: Path) -> Iterator[str]:
        """What a tool call writes in the checkout. Of a shell command, that can only be suspected."""
        for path in (Path(os.path.realpath(workdir / os.path.expanduser(each))) for each in call.writes):  # noqa: PTH111
            if path.is_relative_to(self.checkout) and not path.is_relative_to(self.lane):
                yield f"wrote to {path}"
        if _WRITES.search(call.command) and self.redirect(call.command) != call.command:
            yield f"may have written there with `{' '.join(call.command.split())}`"

    def _redirected(self, found: re.Match[str]) -> str:
        if found["checkout"]:
            run_files = found.string.startswith("/.pi/runtime/", found.end())
            return found[0] if run_files else str(self.lane)
        if not found["lane"]:  # It may reach the checkout from the home folder, or through a link.
            parts = found[0].split("/")
            for end in range(2, min(len(parts), 32) + 1):
                folder = _HOME.sub(lambda _: str(Path.home()), "/".join(parts[:end]), count=1)
                if os.path.realpath(folder) == str(self.checkout):
                    return "/".join([str(self.lane), *parts[end:]])
        return found[0]
