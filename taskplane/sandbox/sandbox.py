"""The sandbox of one lane or clean room, and the commands that run in it."""

import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from taskplane.sandbox import bubblewrap, credentials, landlock, seatbelt
from taskplane.sandbox.caches import cache_variables, create_cache
from taskplane.sandbox.names import BackendName
from taskplane.sandbox.policy import TMP, Access, Policy, build_rules
from taskplane.sandbox.variables import secret_files, without_secrets
from taskplane.util.files import replace_text, text_if_any
from taskplane.util.model import Model
from taskplane.util.redaction import without_credential_lines

_LAUNCHERS: dict[BackendName, Callable[[Policy], list[str]]] = {
    "bubblewrap": bubblewrap.launcher,
    "landlock": landlock.launcher,
    "seatbelt": seatbelt.launcher,
}
_XML_PATH = re.compile(r"""(?<=[\s="'>])/[^\s"']+\.xml""")
Paths = tuple[Path, ...]


class Grants(Model):
    """What a sandbox allows beyond its defaults."""

    writable: Paths = ()
    readable: Paths = ()  # These are also read-only inside a writable folder.
    variables: tuple[str, ...] = ()  # The secret-looking variables to pass on. A name may have a `*`.

    def __add__(self, other: "Grants") -> "Grants":
        return Grants(
            writable=self.writable + other.writable,
            readable=self.readable + other.readable,
            variables=self.variables + other.variables,
        )


class Sandbox(Model):
    """Everything is read-only or hidden, except what is named here. The default value confines nothing."""

    backend: BackendName = "off"
    temp: Path = Path()
    cache: Path = Path()
    worktrees: Paths = ()  # With their git folders.
    hidden: Paths = ()  # In addition to the user's credentials.
    checkouts: Paths = ()  # The user's own copies of the project, with their git folders.
    needed: Paths = ()  # Like the checkouts, these stay readable even if they are under /tmp.
    own: Grants = Grants()
    users: Grants = Grants()  # From the user's preferences.
    is_read_only: bool = False  # This applies to the worktrees.
    keeps_processes: bool = False  # See `Policy`.

    @property
    def is_on(self) -> bool:
        return self.backend != "off"

    @property
    def passed_variables(self) -> tuple[str, ...]:
        return self.own.variables + self.users.variables

    def allowing(self, grants: Grants, needed: Iterable[Path] = ()) -> Self:
        return self.model_copy(update={"own": self.own + grants, "needed": (*self.needed, *needed)})

    def read_only(self) -> Self:
        return self.model_copy(update={"is_read_only": True})

    def keeping_processes(self) -> Self:
        return self.model_copy(update={"keeps_processes": True})

    def policy(self) -> Policy:
        withheld_files, passed_files = secret_files(os.environ, self.passed_variables)
        requested: list[tuple[Access, Iterable[Path]]] = [
            ("hidden", [*credentials.protected_paths(), *withheld_files, *self.hidden]),
            ("write", [self.temp, self.cache, *self.own.writable]),
            ("read" if self.is_read_only else "write", self.worktrees),
            ("read", [*self.own.readable, *self.users.readable, *passed_files]),
            ("write", self.users.writable),
        ]
        taskplane = map(Path, (sys.prefix, sys.executable, __file__))
        programs = map(Path, os.get_exec_path())
        # Variables name certificates, configs and toolchains, which are no less needed for being in /tmp.
        named = (Path(value) for value in os.environ.values() if value.startswith(f"{TMP}/"))
        rules = build_rules(
            requested, programs, [Path.home(), *taskplane, *named, *self.checkouts, *self.needed]
        )
        return Policy(rules, self.temp, self.keeps_processes)

    def command(self, argv: Sequence[str], folder: Path, environment: Mapping[str, str]) -> list[str]:
        """Return the arguments that run `argv` in the sandbox. Pass `environment(...)` to that process.

        As `Popen` would, this raises `OSError` if there is no such program.
        """
        if not self.is_on:
            return list(argv)
        name = str(folder / argv[0]) if "/" in argv[0] else argv[0]
        if not (program := shutil.which(name, path=environment.get("PATH"))):
            code = errno.EACCES if "/" in name and Path(name).exists() else errno.ENOENT
            raise OSError(code, os.strerror(code), argv[0])
        self.create_temp()
        create_cache(self.cache)
        return [*_LAUNCHERS[self.backend](self.allowing(Grants(), [Path(program)]).policy()), *argv]

    def environment(self, environment: Mapping[str, str], folder: Path) -> dict[str, str]:
        """Return the environment for a command in `folder`: no secrets, and the sandbox's own folders."""
        if not self.is_on:
            return dict(environment)
        kept = without_secrets(environment, self.passed_variables)
        own = cache_variables(self.cache, kept, folder)
        own |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(self.temp_inside))
        own.update(self._registry_copies())
        replaced = {name.upper() for name in own}  # npm reads its variables in any case.
        return {name: value for name, value in kept.items() if name.upper() not in replaced} | own

    def without_hidden(self, folder: Path, names: Sequence[str]) -> Sequence[str]:
        """Leave out the files in `folder` that are hidden, so that no project's config has them copied in."""
        if not (self.is_on and names):
            return names
        policy = self.policy()
        return [name for name in names if policy.access(folder / name) != "hidden"]

    def report_files(self, command: str) -> list[Path]:
        """Return where to find the XML files that a shell command names by their absolute paths."""
        return [self._outside_path(Path(name)) for name in _XML_PATH.findall(command)]

    def with_private_reports(self, command: str) -> str:
        """Where /tmp is closed and not replaced, point a command's XML files there at the private folder."""
        if self.temp_inside == TMP:
            return command
        return _XML_PATH.sub(lambda name: str(self._outside_path(Path(name[0]))), command)

    def exit_code(self, code: int) -> int:
        """Undo bubblewrap's way to report a death by signal, so that it is negative as from `Popen`."""
        return 128 - code if self.backend == "bubblewrap" and 128 < code <= 128 + 31 else code

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """Yield a temporary folder that has the same path inside the sandbox."""
        parent = self.create_temp() if self.is_on else None
        # An interrupted command may still write there, and that error must not hide the interruption.
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def create_temp(self) -> Path:
        self.temp.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.temp

    @property
    def temp_inside(self) -> Path:
        """The path by which commands know the temporary folder. A short one leaves room for sockets."""
        return TMP if self.backend == "bubblewrap" and TMP not in self.users.writable else self.temp

    def _outside_path(self, path: Path) -> Path:
        if self.is_on and self.policy().access(path) == "private":
            return self.temp / Path(os.path.realpath(path)).relative_to(TMP)
        return path

    def _registry_copies(self) -> Iterator[tuple[str, str]]:
        """Copy each hidden registry file without its tokens, and yield the variable that names the copy.

        With no such file, an installer would take a private package's name to the public registry.
        """
        allowed = (*self.users.readable, *self.users.writable)
        for variable, file in credentials.registry_settings().items():
            if credentials.has_credentials(file) and file not in allowed:
                copy = self.create_temp() / f".taskplane-{variable.lower()}"
                if text_if_any(copy) != (text := without_credential_lines(text_if_any(file))):
                    replace_text(copy, text)
                yield variable, str(copy)
