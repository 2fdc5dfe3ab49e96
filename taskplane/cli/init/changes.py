"""The files that `init` writes, listed first so that a dry run can show them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from taskplane.util.errors import UserError


@dataclass(frozen=True)
class Change:
    path: str  # Relative to the project root.
    action: str  # create, overwrite or keep
    write: Callable[[], object] = lambda: None
    forcible: bool = True


def change_at(root: Path, path: str, write: Callable[[], object], force: bool) -> Change:
    if not (root / path).exists():
        return Change(path, "create", write)
    return Change(path, "overwrite", write) if force else Change(path, "keep")


def apply(changes: list[Change]) -> None:
    for change in changes:
        try:
            change.write()
        except OSError as error:
            raise UserError(f"cannot write {change.path}: {error.strerror}") from None
