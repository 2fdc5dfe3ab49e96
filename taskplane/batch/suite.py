"""What a task does to the tests that were there before it, and to the way in which checks run."""

from typing import Literal

from taskplane.model import Model

ChangeKind = Literal["removed", "skipped", "changed", "added"]  # Only a file of settings counts as added.


class SuiteChange(Model):
    file: str  # In a workspace, it starts with the repository's ID.
    test: str = ""  # Empty for the rest of the file.
    kind: ChangeKind
    in_scope: bool
    reviewed: bool = False  # A reviewer approved it, as the work fails without it.

    def __str__(self) -> str:
        return f"{self.kind} {self.test} in {self.file}" if self.test else f"{self.kind} {self.file}"
