"""Rewrites paths into the user's checkout and environments as the matching paths in a worktree."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

_QUOTED = r"""'(/[^'\n]*)'|"(/[^"\n]*)\""""
_BARE = r"""(?<=[= ])(/[^\s'"();]+)"""
_PYTHON = r"/[^\n]*?/(?:python|pypy)[\d.]*t?"
# Installers write the second form where the path is too long for a shebang, or has a space.
_SHEBANGS = (
    re.compile(rf"#! ?(?!/usr/bin/env )(?P<python>{_PYTHON})(?P<flags> +-[^\n]*)?\n"),
    re.compile(
        rf"""#!/bin/sh\n'''exec' (['"]?)(?P<python>{_PYTHON})\1(?P<flags> -[^\n]*)? "\$0" "\$@"\n' '''\n"""
    ),
)
_LONGEST_SHEBANG = 127


class Relocation:
    def __init__(self, moves: Mapping[Path, Path]) -> None:
        """`moves` maps source folders to target folders. The longest matching source wins."""
        real = {source.resolve(): target for source, target in moves.items()}
        self._moves = dict(sorted(real.items(), key=lambda move: -len(move[0].parts)))

    def extended(self, moves: Mapping[Path, Path]) -> "Relocation":
        return Relocation({**self._moves, **moves})

    def path(self, path: str) -> str:
        """Return the relocated path, or `path` itself if it is relative or outside every source."""
        if not path.startswith("/") or "\0" in path:
            return path
        parent, name = os.path.split(os.path.normpath(path))
        # An environment's Python is a symlink that leads out of it, so try the unresolved name first.
        for real in (Path(os.path.realpath(parent), name), Path(os.path.realpath(path))):
            for source, target in self._moves.items():
                if real.is_relative_to(source):
                    return path if source == target else str(target / real.relative_to(source))
        return path

    def in_python(self, code: str) -> str:
        return self._in_text(code, _QUOTED, repr)

    def in_shell(self, code: str) -> str:
        return self._in_text(code, f"{_QUOTED}|{_BARE}", shlex.quote)

    def in_pth(self, text: str, site: Path) -> str:
        """Rewrite the lines of a `.pth` file in `site`, so that they work from any other folder."""
        lines = [line.rstrip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
        moved = (
            self.in_python(line) if line.startswith(("import ", "import\t")) else self.path(str(site / line))
            for line in lines
        )
        return "".join(f"{line}\n" for line in moved)

    def _in_text(self, text: str, pattern: str, quote: Callable[[str], str]) -> str:
        def moved(match: re.Match[str]) -> str:
            old = next(filter(None, match.groups()))
            return match[0] if (new := self.path(old)) == old else quote(new)

        return re.sub(pattern, moved, text)


def interpreter_of(script: str) -> Path | None:
    """Return the Python that a script's shebang names by an absolute path."""
    return Path(shebang["python"]) if (shebang := _shebang(script)) else None


def replace_shebang(python: Path, script: str) -> str:
    if not (shebang := _shebang(script)):
        return script
    flags, body = shebang["flags"] or "", script[shebang.end() :]
    line = f"#!{python}{flags}\n"
    if len(os.fsencode(line)) <= _LONGEST_SHEBANG and " " not in str(python):
        return line + body
    return f"""#!/bin/sh\n'''exec' {shlex.quote(str(python))}{flags} "$0" "$@"\n' '''\n{body}"""


def _shebang(script: str) -> re.Match[str] | None:
    return next(filter(None, (form.match(script) for form in _SHEBANGS)), None)
