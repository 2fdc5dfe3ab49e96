"""Running `taskplane` for a tool or a button, so that it can do only what the operator can."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.processes import module_command

Options = Mapping[str, bool | int | str | list[str]]  # One that is false, zero or empty is left out.


class _Refusal(Model):
    error: str
    hint: str | None


def invoke(
    command: str,
    *words: str,
    options: Options | None = None,
    variables: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """With `--json`. No word is ever taken for an option, and a refusal is raised again here."""
    flags = [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, values in (options or {}).items()
        for value in filter(None, values if isinstance(values, list) else [values])
    ]
    try:
        done = subprocess.run(
            module_command("taskplane", *command.split(), "--json", *flags, "--", *words),
            cwd=folder,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except (OSError, ValueError) as error:  # Text that is too long for a command line, or holds a NUL.
        raise UserError(f"cannot run {command}: {error}") from None
    # An exit code alone is no refusal: it may be that of a batch that has failed.
    if done.returncode and not done.stdout:
        raise UserError(done.stderr.strip() or f"{command} ended with status {done.returncode}")
    if done.returncode:
        with suppress(ValidationError):
            refusal = _Refusal.model_validate_json(done.stdout)
            raise UserError(refusal.error, hint=refusal.hint)
    return done
