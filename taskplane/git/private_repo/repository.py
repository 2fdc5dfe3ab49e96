"""A lane's own repository. It borrows the user's objects, and has copies of their branches and tags.

Git commands in the lane change only this repository. The runner copies the lane's commits from it.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskplane.git.command import git
from taskplane.git.private_repo.inheritance import Inheritance
from taskplane.git.repository import Repository

PRIVATE_FOLDER = "taskplane"  # In the checkout's git folder, where `git clean` does not reach.
_ALTERNATES = "objects/info/alternates"
_COPIED_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")
_REF_FORMAT = "%(refname) %(symref) %(objectname) %(objecttype) %(*objectname) %(*objecttype)"
_FETCH = ("fetch", "-q", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")


@dataclass(frozen=True)
class PrivateRepository(Repository):
    original: Repository
    batch_id: str
    pins: str  # Under this prefix, refs in the original keep git from collecting what is borrowed.

    @cached_property
    def common_dir(self) -> Path:
        return self.root / ".git"

    @property
    def start_pin(self) -> str:
        """Keeps the commit of a worktree that has no branch."""
        return f"{self.pins}/start"

    def create(self) -> None:
        """Safe to repeat. `git init` would apply the user's templates and default formats."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds copies of their config and keys.
        for folder in ("objects/info", "objects/pack", "refs"):
            (self.common_dir / folder).mkdir(parents=True, exist_ok=True)
        _write(self.common_dir / "HEAD", "ref: refs/heads/taskplane-unused\n")
        # Git LFS looks for files there too, but only by an absolute path.
        _write(self.common_dir / _ALTERNATES, f"{self.original.common_dir / 'objects'}\n")

    def copy_refs(self, own: Mapping[str, str], start: str) -> None:
        """Replace all refs with the original's and with `own`. The batch's other branches stay out.

        `start` is the commit from which the worktree's new use begins.
        """
        listing = git(self.original.root, "for-each-ref", f"--format={_REF_FORMAT}", *_COPIED_REFS).stdout
        refs, symbolic, commits, tags = {}, {}, set(), set()
        for name, other_ref, target, kind, *peeled in (
            line.split(" ") for line in listing.split("\n") if line
        ):
            if f"-{self.batch_id}" in name or "commit" not in (kind, *peeled):
                continue
            if other_ref:  # Such as origin/HEAD, by which scripts find the default branch.
                symbolic[name] = other_ref
                continue
            refs[name] = target
            commits.add(peeled[0] or target)
            if kind == "tag":
                tags.add(target)
        if (targets := " ".join(sorted(commits | tags))) != _read(self._borrowed_file).partition("\n")[2]:
            self._borrowed_file.write_text(f"{self._borrow(commits, tags)}\n{targets}")
        self._kept_file.write_text("".join(f"{commit}\n" for commit in (start, *own.values())))
        for folder in ("refs", "logs"):
            shutil.rmtree(self.common_dir / folder, ignore_errors=True)
            (self.common_dir / folder).mkdir(exist_ok=True)
        lines = (f"{target} {name}\n" for name, target in {**refs, **own}.items())
        _write(self.common_dir / "packed-refs", "".join(lines))
        for name, other_ref in symbolic.items():
            (self.common_dir / name).parent.mkdir(parents=True, exist_ok=True)
            _write(self.common_dir / name, f"ref: {other_ref}\n")

    def borrowed(self) -> list[str]:
        """A commit whose history has the user's branches and tags, if they have any."""
        return _read(self._borrowed_file).partition("\n")[0].split()

    def _borrow(self, commits: Collection[str], tags: Collection[str]) -> str:
        """The user may delete a branch or a tag, and collect its objects, while the lane still shows it."""
        if not commits:
            return ""
        root, signature = self.original.root, "Taskplane <> 0 +0000"
        lines = [f"tree {git(root, 'mktree').line}", *(f"parent {commit}" for commit in sorted(commits))]
        lines += [f"author {signature}", f"committer {signature}", "", "Keep what a lane borrows", ""]
        # `commit-tree` takes parents as arguments, and there may be too many for that.
        keeper = git(root, "hash-object", "-w", "-t", "commit", "--stdin", stdin="\n".join(lines)).line
        self.original.set_own_refs({f"{self.pins}/borrowed": keeper})
        if tags:  # No commit can keep a tag object, so those are copied.
            git(self.root, "pack-objects", "-q", ".git/objects/pack/pack", stdin="\n".join([*tags, ""]))
        return keeper

    def fetch_missing(self, commit: str, inheritance: Inheritance) -> None:
        """A partial clone downloads the files of `commit` once, instead of once for each lane."""
        promisors = (
            key for key, value in inheritance.settings if key.endswith(".promisor") and value == "true"
        )
        if not (key := next(promisors, None)):
            return
        root, remote = self.original.root, key.removeprefix("remote.").removesuffix(".promisor")
        for _ in ("trees", "blobs"):
            listing = git(root, "rev-list", "--objects", "--no-walk", "--missing=print", commit).stdout
            if missing := [f"{line[1:]}\n" for line in listing.split("\n") if line.startswith("?")]:
                fetch = (*_FETCH, "--filter=blob:none", "--stdin", remote)
                git(root, *fetch, stdin="".join(missing), config={"fetch.negotiationAlgorithm": "noop"})

    def publish(self, refs: Mapping[str, str]) -> None:
        """Give the original these commits of ours, and point its `refs` at them."""
        self._publish_large_files()
        # Not `git fetch`, whose time grows with the original's refs, and so with each task of a batch.
        revisions = [*refs.values(), *(f"^{commit}" for commit in (*self.borrowed(), *self.kept())), ""]
        with tempfile.TemporaryDirectory(dir=self.root) as folder:
            pack = ("pack-objects", "-q", "--revs", "--local", "--non-empty", f"{folder}/pack")
            git(self.root, *pack, stdin="\n".join(revisions))
            for file in Path(folder).glob("*.pack"):
                git(self.original.root, "unpack-objects", "-q", stdin=file)
        self.pin(refs)

    def pin(self, refs: Mapping[str, str]) -> None:
        """Point the original's `refs` at commits that it has. A branch that is checked out there stays."""
        if movable := {ref: commit for ref, commit in refs.items() if not self.original.is_checked_out(ref)}:
            self.original.set_own_refs(movable)

    def keep(self, ref: str, commit: str) -> None:
        """Publish the commit under a ref that outlasts the lane."""
        self.publish({ref: commit})
        with self._kept_file.open("a") as file:
            file.write(f"{commit}\n")

    def kept(self) -> set[str]:
        """Commits that the original will not lose: those of `copy_refs`, and those kept since."""
        return set(_read(self._kept_file).split())

    def _publish_large_files(self) -> None:
        for file in self.common_dir.glob("lfs/objects/*/*/*"):
            if not (target := self.original.common_dir / file.relative_to(self.common_dir)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                try:
                    target.hardlink_to(file)
                except OSError:
                    shutil.copyfile(file, self.root / "large-file").replace(target)

    def remove(self) -> None:
        self._borrowed_file.unlink(missing_ok=True)
        self.original.delete_refs([f"{self.pins}/borrowed", self.start_pin])
        shutil.rmtree(self.root, ignore_errors=True)
        with suppress(OSError):  # It holds other lanes.
            self.root.parent.rmdir()
            self.root.parent.parent.rmdir()

    @property
    def _kept_file(self) -> Path:
        return self.root / "kept"

    @property
    def _borrowed_file(self) -> Path:
        """The commit that `borrowed` returns, and on a second line the objects that it was made for."""
        return self.root / "borrowed"


def original_folder(common_dir: Path) -> Path:
    """If that is a private repository's git folder, the user's git folder; else itself."""
    if common_dir.match(f"{PRIVATE_FOLDER}/*/*/.git") and (objects := _read(common_dir / _ALTERNATES)):
        return Path(objects.removesuffix("\n")).parent
    return common_dir


def _read(file: Path) -> str:
    with suppress(FileNotFoundError):
        return os.fsdecode(file.read_bytes())
    return ""


def _write(file: Path, text: str) -> None:
    """Paths and the names of refs need not be UTF-8."""
    if _read(file) != text:
        (draft := file.with_name("taskplane-draft")).write_bytes(os.fsencode(text))
        draft.replace(file)
