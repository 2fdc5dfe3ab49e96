"""What a confined command may do with each path. Every back end enforces the same `Policy`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# A "private" folder is replaced by the sandbox's own temporary folder, or else hidden.
Access = Literal["hidden", "private", "read", "write"]
Rules = dict[Path, Access]

TMP = Path(os.path.realpath("/tmp"))
_ROOT, _RUN = Path("/"), Path("/run")
# Most sockets in /run and /tmp give control of the machine or the session. These only serve names or data.
_HARMLESS = (
    *("run/current-system", "run/wrappers", "run/opengl-driver", "run/nscd", "run/systemd/resolve"),
    *("run/postgresql", "run/mysqld", "run/redis", "tmp/.s.PGSQL.5432", "tmp/mysql.sock"),
)
_ACCELERATORS = ("dri", "dxg", "kfd", "kvm", "nvidia*")


@dataclass(frozen=True)
class Policy:
    rules: Mapping[Path, Access]  # A folder comes before the paths in it, whose rules override its own.
    temp: Path
    keeps_processes: bool  # Its processes may outlive the command, and signal those of other commands.

    def access(self, path: Path) -> Access:
        return _access(self.rules, Path(os.path.realpath(path)))

    def hidden_below(self, folder: Path) -> list[Path]:
        real = Path(os.path.realpath(folder))
        return [path for path, access in self.rules.items() if access == "hidden" and real in path.parents]


def build_rules(
    requested: Iterable[tuple[Access, Iterable[Path]]], programs: Iterable[Path], needed: Iterable[Path]
) -> Rules:
    """Add the `requested` rules to the defaults. Of two rules for one path, the later one holds.

    The folders of `programs` are readable wherever they are. `needed` paths are readable in /tmp and /run.
    """
    defaults: list[tuple[Access, Iterable[Path]]] = [
        ("read", [_ROOT]),
        ("private", [TMP]),
        ("hidden", [_RUN]),
    ]
    rules: Rules = {path: access for access, paths in (*defaults, *requested) for path in _existing(paths)}
    programs = list(programs)
    system = [Path("/etc/resolv.conf"), *(_ROOT / path for path in _HARMLESS)]
    for path in _spellings([*programs, *needed, *system]):
        governing = _governing(rules, path)
        if rules[governing] == "private" and path != TMP:
            # What is installed with a program lies next to it, so the whole top folder is shown.
            rules[TMP / path.relative_to(TMP).parts[0]] = "read"
        elif rules[governing] == "hidden" and path != governing and (governing == _RUN or path in programs):
            rules[path] = "read"
    ordered = sorted(rules.items(), key=lambda rule: rule[0].parts)
    return {
        path: access for path, access in ordered if path == _ROOT or access != _access(rules, path.parent)
    }


def accelerators() -> list[Path]:
    """Return the devices of GPUs and virtual machines, which tests may need."""
    return [device for pattern in _ACCELERATORS for device in Path("/dev").glob(pattern)]


def _governing(rules: Mapping[Path, Access], path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder in rules)


def _access(rules: Mapping[Path, Access], path: Path) -> Access:
    return rules[_governing(rules, path)]


def _existing(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield the real paths of those that exist. A mount on a missing path would create it."""
    return (Path(os.path.realpath(path)) for path in paths if path.is_absolute() and os.access(path, os.F_OK))


def _spellings(paths: Iterable[Path]) -> list[Path]:
    """Return each existing path both as it is and with its links resolved, folders before their contents."""
    given = {Path(os.path.normpath(path)) for path in paths if any(_existing([path]))}
    return sorted({*given, *_existing(given)}, key=lambda path: path.parts)
