"""Telling from a failed command's output whether the sandbox caused the failure, and what would allow it."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from taskplane.sandbox import credentials
from taskplane.sandbox.policy import TMP, Policy
from taskplane.sandbox.sandbox import Sandbox
from taskplane.sandbox.variables import withheld_names

_DENIED = re.compile(
    r"read-only file ?system|permission denied|not permitted|EROFS|EACCES|EPERM"
    r"|ENOENT.*, mkdir",  # Node's error when it may not create a missing parent folder.
    re.IGNORECASE,
)
_PATHS = (
    r"""['"`‘](/[^'"`’\n]+)['"`’]""",  # In quotes.
    r"""(?:^|[\s=(]|unix://)(/[^\s'"`:,;()]+)""",  # Without spaces.
    r"(?:^|\s)(/[^:\n]+): ",  # Before a colon.
)
_SSH_LOGIN = re.compile(r"Permission denied \(publickey|Host key verification failed")
# As npm, pnpm, Yarn, pip and uv report a registry that wants a login.
_REGISTRY_LOGIN = re.compile(
    r"ENEEDAUTH|code E40[13]|ERR_PNPM_FETCH_40[13]|YN0041|User for \S+:|40[13] Error, Credentials"
    r"|valid authentication credentials"
)
_GIT_LOGIN = re.compile(r"could not read (Username|Password)")
_MAX_NOTES, _MAX_LINES, _MAX_LINE_LENGTH = 3, 200, 1000


def explain_failure(sandbox: Sandbox, output: str) -> list[str]:
    """Return a sentence for each thing that the output names and the sandbox denies."""
    if not sandbox.is_on:
        return []
    policy, last_lines = sandbox.policy(), output.splitlines()[-_MAX_LINES:]
    lines = [line[:_MAX_LINE_LENGTH] for line in last_lines if not line.startswith("The sandbox ")]
    notes = [note for line in lines for note in _about_paths(sandbox, policy, line)]
    text = "\n".join(lines)
    for name in withheld_names(os.environ, sandbox.passed_variables):
        if re.search(rf"\b{re.escape(name)}\b", text) or (
            name == "SSH_AUTH_SOCK" and _SSH_LOGIN.search(text)
        ):
            notes.append(f"The sandbox withholds ${name}. {_allow('passEnv', sandbox.users.variables, name)}")
    logins = [Path.home() / ".ssh"] if _SSH_LOGIN.search(text) else []
    if _REGISTRY_LOGIN.search(text):
        logins += [*credentials.registry_settings().values(), Path.home() / ".netrc"]
    if _GIT_LOGIN.search(text):
        logins += [Path.home() / ".git-credentials", credentials.config_home() / "gh"]
    notes += (_hides(sandbox, path) for path in logins if path.exists() and policy.access(path) == "hidden")
    return list(dict.fromkeys(notes))[:_MAX_NOTES]


def with_explanation(sandbox: Sandbox, text: str, more_output: str = "") -> str:
    notes = explain_failure(sandbox, f"{more_output}\n{text}")
    return "\n".join([text, *(note for note in notes if note not in text)])


def _about_paths(sandbox: Sandbox, policy: Policy, line: str) -> Iterator[str]:
    is_denied, paths = bool(_DENIED.search(line)), _paths_in(line)
    for path in paths:
        access = policy.access(path)
        if access == "write" or any(map(path.is_relative_to, (*sandbox.worktrees, *sandbox.own.readable))):
            continue
        has_shown_parts = any(path in rule.parents for rule in policy.rules)
        if access != "read" and os.access(path, os.F_OK) and not has_shown_parts:
            yield _hides(sandbox, path)
        # A message may begin with the program's own path.
        elif is_denied and not (line.startswith(str(path)) and (len(paths) > 1 or _is_program(path))):
            yield from _refuses_write(sandbox, policy, path)


def _paths_in(line: str) -> list[Path]:
    names = [
        found.rstrip(".") for pattern in _PATHS for found in re.findall(pattern, line) if "\0" not in found
    ]
    first_words = {name.partition(" ")[0] for name in names if " " in name}
    return [Path(name) for name in dict.fromkeys(names) if name not in first_words]


def _is_program(path: Path) -> bool:
    return shutil.which(path) is not None


def _refuses_write(sandbox: Sandbox, policy: Policy, path: Path) -> Iterator[str]:
    missing = [part for part in (path, *path.parents) if not os.access(part, os.F_OK)]
    nearest = missing[-1].parent if missing else path
    if not os.access(nearest, os.W_OK):
        return  # The user could not write there without the sandbox either.
    refusal = f"The sandbox does not allow writing to {path}."
    folder = nearest if nearest.is_dir() else nearest.parent
    if any(map(path.is_relative_to, sandbox.checkouts)):
        yield f"{refusal} That is your checkout; the command must write in its own worktree."
    elif not (folder in (TMP, Path.home()) or policy.hidden_below(folder)):
        yield f"{refusal} {_allow('writable', sandbox.users.writable, folder)}"
    elif missing:  # The folder above it holds far more than the command needs.
        new = missing[-1]
        create = shlex.join(["touch" if new == path and path.suffix else "mkdir", str(new)])
        yield f"{refusal} {_allow('writable', sandbox.users.writable, new, f'{create} && ')}"
    elif nearest != folder:
        yield f"{refusal} {_allow('writable', sandbox.users.writable, path)}"
    else:
        yield refusal


def _hides(sandbox: Sandbox, path: Path) -> str:
    if any(map(path.is_relative_to, sandbox.hidden)):
        return f"The sandbox hides {path}, as it belongs to Taskplane, another lane or an agent CLI."
    if path.is_socket():
        return f"The sandbox hides the socket {path}. {_allow('writable', sandbox.users.writable, path)}"
    return f"The sandbox hides {path}. {_allow('readable', sandbox.users.readable, path)}"


def _allow(key: str, present: Iterable[object], new: object, first: str = "") -> str:
    return f"To allow it: {first}{allow_command(key, present, new)}"


def allow_command(key: str, present: Iterable[object], new: object) -> str:
    """Return the command that adds a value to a list in the user's sandbox settings."""
    values = list(dict.fromkeys(map(str, [*present, new])))
    value = values[0] if len(values) == 1 else json.dumps(values, ensure_ascii=False)
    return f"taskplane config --user sandbox.{key} {shlex.quote(value)}"
