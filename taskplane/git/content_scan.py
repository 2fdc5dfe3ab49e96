"""Finding what must not land in a lane's new commits and files: secrets, large files and conflict markers."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from taskplane.git.command import git
from taskplane.git.conflicts import has_markers
from taskplane.git.index import GITLINK
from taskplane.git.repository import Repository
from taskplane.util.redaction import secrets_in
from taskplane.util.roots import RepoRoot

_COMMIT_MESSAGE = "a commit message"  # Shown instead of a path.
_MIN_COPY_BYTES = 16  # Shorter files are equal by chance.
_CHUNK_BYTES = 32 << 20
# The `=======` line is left out, since it is also a heading's underline.
_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


@dataclass
class ScanFindings:
    """The paths that a scan found, by kind of problem."""

    secret: set[str] = field(default_factory=set)
    too_large: set[str] = field(default_factory=set)
    conflicted: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)  # Every path that was added or changed.
    gitlinks: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class ContentScanner:
    folder: Path  # A worktree.
    known: Sequence[str]  # Content that these commits already have is not blamed on the worker.
    max_bytes: int
    private: Collection[Path] = ()  # The user's untracked files. A copy of one counts as a secret.

    def scan_commits(self, commits: Collection[str]) -> ScanFindings:
        """Scan the commits' messages and files. A file counts even if a later commit removes it."""
        found, paths = ScanFindings(), {commit: {_COMMIT_MESSAGE} for commit in commits}
        if not commits:
            return found
        for mode, object_id, path in self._files_changed_in(commits):
            found.paths.add(path)
            if mode == GITLINK:
                found.gitlinks.add(path)
            else:
                paths.setdefault(object_id, set()).add(path)
        self._scan_objects(paths, found)
        return found

    def scan_files(self, paths: Iterable[str]) -> ScanFindings:
        found = ScanFindings()
        for path in paths:
            if (file := self.folder / path).is_symlink() or not file.is_file():
                continue
            found.paths.add(path)
            if file.stat().st_size > self.max_bytes:
                self._scan_large_file(path, found)
                continue
            if self._has_new_markers(path, content := file.read_bytes()):
                found.conflicted.add(path)
            if not self._is_secret(content):
                continue
            if self._attribute("filter", path) in ("", "lfs"):
                found.secret.add(path)
            else:  # A filter such as git-crypt may encrypt the file.
                self._scan_as_stored(path, found)
        return found

    def line_of_secret(self, path: str) -> int | None:
        with suppress(OSError):
            content = (self.folder / path).read_bytes()
            if secrets := [secret for secret in secrets_in(content) if not self._is_known(secret)]:
                return content.count(b"\n", 0, min(map(content.index, secrets))) + 1
        return None

    def _scan_large_file(self, path: str, found: ScanFindings) -> None:
        if self._attribute("filter", path):  # LFS stores only a pointer.
            self._scan_as_stored(path, found)
        elif not self._was_large(path, self._git("hash-object", "--", path).strip()):
            found.too_large.add(path)

    def _scan_as_stored(self, path: str, found: ScanFindings) -> None:
        self._scan_objects({self._git("hash-object", "-w", "--", path).strip(): {path}}, found)

    def _has_new_markers(self, path: str, content: bytes) -> bool:
        """Whether the file gained conflict markers. As in git, `conflict-marker-size` exempts a file."""
        if not _MARKER.search(content) or self._attribute("conflict-marker-size", path):
            return False
        return has_markers(self.folder, path, self.known)

    def _files_changed_in(self, commits: Iterable[str]) -> Iterator[tuple[str, str, str]]:
        """Yield the mode, object ID and path of each file in which a commit differs from all its parents."""
        command = ("diff-tree", "--stdin", "--no-commit-id", "--root", "-r", "-c", "-z", "--no-renames")
        fields = self._git(*command, "--ignore-submodules=none", stdin=_lines(commits)).split("\0")[:-1]
        for info, path in zip(fields[::2], fields[1::2], strict=True):
            columns = info.lstrip(":").split()[:-1]  # A mode for each parent and the result; then the IDs.
            if (mode := columns[len(columns) // 2 - 1]) != "000000":
                yield mode, columns[-1], path

    def _scan_objects(self, paths: dict[str, set[str]], found: ScanFindings) -> None:
        listing = self._git("cat-file", "--batch-check=%(objectsize)", stdin=_lines(paths))
        sizes = dict(zip(paths, map(int, listing.split()), strict=True))
        for object_id in [object_id for object_id, size in sizes.items() if size > self.max_bytes]:
            del sizes[object_id]
            found.too_large |= {path for path in paths[object_id] if not self._was_large(path, object_id)}
        for object_id, content in self._read_objects(sizes):
            # A commit's headers are skipped, as they hold its author and its signature.
            body = content.partition(b"\n\n")[2] if _COMMIT_MESSAGE in paths[object_id] else content
            if self._is_secret(body):
                found.secret |= paths[object_id]

    def _read_objects(self, sizes: dict[str, int]) -> Iterator[tuple[str, bytes]]:
        pending = list(sizes)
        while pending:
            chunk, total = [], 0
            while pending and total < _CHUNK_BYTES:
                chunk.append(pending.pop())
                total += sizes[chunk[-1]]
            output, offset = os.fsencode(self._git("cat-file", "--batch=", stdin=_lines(chunk))), 0
            for object_id in chunk:  # Each object lies between an empty header line and a newline.
                yield object_id, output[offset + 1 : offset + 1 + sizes[object_id]]
                offset += sizes[object_id] + 2

    def _is_secret(self, content: bytes) -> bool:
        if any(not self._is_known(secret) for secret in secrets_in(content)):
            return True
        candidates = self._private_by_size.get(len(content), ()) if len(content) >= _MIN_COPY_BYTES else ()
        if not any(file.read_bytes() == content for file in candidates):
            return False
        object_id = self._git("hash-object", "--stdin", stdin=os.fsdecode(content)).strip()
        return object_id not in self._known_blobs

    @cached_property
    def _private_by_size(self) -> dict[int, list[Path]]:
        files: dict[int, list[Path]] = {}
        for file in filter(Path.is_file, self.private):
            files.setdefault(file.stat().st_size, []).append(file)
        return files

    def _is_known(self, secret: bytes) -> bool:
        """Whether the repository already has this value, such as a test's key, so that it is no new leak."""
        search = ("grep", "-qF", "--no-textconv", "--no-recurse-submodules", "-f", "-", *self.known, "--")
        return git(self.folder, *search, stdin=os.fsdecode(secret), accept=(0, 1)).code == 0

    def _was_large(self, path: str, object_id: str) -> bool:
        """Whether the repository already had this large file, before it was edited or renamed."""
        versions = _lines(f"{commit}:{path}" for commit in self.known)
        listing = self._git("cat-file", "--batch-check=%(objectsize)", stdin=versions)
        sizes = [int(line) for line in listing.splitlines() if line.isdecimal()]
        return max(sizes, default=0) > self.max_bytes or object_id in self._known_blobs

    @cached_property
    def _known_blobs(self) -> set[str]:
        repository = Repository(RepoRoot(self.folder))
        return {object_id for commit in self.known for object_id in repository.blobs(commit).values()}

    def _attribute(self, name: str, path: str) -> str:
        value = self._git("check-attr", "-z", name, "--", path).split("\0")[2]
        return "" if value in ("unspecified", "unset") else value

    def _git(self, *arguments: str, stdin: str = "") -> str:
        return git(self.folder, *arguments, stdin=stdin).stdout


def _lines(items: Iterable[str]) -> str:
    return "".join(f"{item}\n" for item in items)
