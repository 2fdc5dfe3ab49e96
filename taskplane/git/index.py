"""Entries of git's index, as `ls-files --stage` and `merge-tree` print them and `update-index` takes them."""

from pathlib import Path
from typing import NamedTuple, Self

from taskplane.git.command import git

GITLINK = "160000"
PLAIN_FILE = "100644"


class IndexEntry(NamedTuple):
    mode: str
    object_id: str
    stage: str
    path: str

    @classmethod
    def parse(cls, field: str) -> Self:
        info, path = field.split("\t", 1)
        mode, object_id, stage = info.split()
        return cls(mode, object_id, stage, path)

    def __str__(self) -> str:
        return f"{self.mode} {self.object_id} {self.stage}\t{self.path}"


class IndexListing:
    """The index as text, which is much faster to search than to parse."""

    def __init__(self, folder: Path) -> None:
        self._text = "\0" + git(folder, "ls-files", "-sz").stdout

    def has_gitlink(self) -> bool:
        return f"\0{GITLINK} " in self._text

    def has_file(self, path: str) -> bool:
        return f" 0\t{path}\0" in self._text


def read_index(folder: Path) -> list[IndexEntry]:
    return [IndexEntry.parse(field) for field in git(folder, "ls-files", "-sz").fields]
