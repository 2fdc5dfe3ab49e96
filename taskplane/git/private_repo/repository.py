"""A lane's own repository. It borrows the user's objects, and has copies of their branches and tags.

Git commands in the lane change only this repository. Taskplane copies the lane's commits out of it.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskplane.git.command import git
from taskplane.git.private_repo.inheritance import InheritedSettings
from taskplane.git.repository import Repository
from taskplane.util.files import read_exactly, write_anew

PRIVATE_FOLDER = "taskplane"  # In the checkout's git folder, where `git clean` does not reach.
_ALTERNATES = "objects/info/alternates"
# Git LFS borrows from the `lfs` beside each alternate. In this folder, it links to `lfs.storage`.
_LFS_ALTERNATE = "lfs-alternate"
_KEPT = "kept"  # The file that lists the `saved_commits`.
_BORROWED = "borrowed"  # The file with the `borrowed` commit, and on a second line the objects it protects.
_COPIED_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")
_REF_FORMAT = "%(refname) %(symref) %(objectname) %(objecttype) %(*objectname) %(*objecttype)"
_FETCH = ("fetch", "-q", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")
# The pack is unpacked and deleted at once, so it need not be small or durable.
_THROWAWAY_PACK = {"core.fsync": "none", "pack.window": "0", "pack.compression": "0"}


@dataclass(frozen=True)
class PrivateRepository(Repository):
    original: Repository  # The user's repository.
    batch_id: str
    pin_prefix: str  # The prefix of the refs in the original that protect borrowed objects from `git gc`.

    @cached_property
    def common_dir(self) -> Path:
        return self.root / ".git"

    @property
    def start_pin(self) -> str:
        """The ref in the original that protects the commit of a worktree without a branch."""
        return f"{self.pin_prefix}/start"

    def create(self) -> None:
        """Create or repair the repository. `git init` would apply the user's templates and formats."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds the user's config and keys.
        for folder in ("objects/info", "objects/pack", "refs"):
            (self.common_dir / folder).mkdir(parents=True, exist_ok=True)
        _write(self.common_dir / "HEAD", "ref: refs/heads/taskplane-unused\n")
        # Git LFS looks for files there too, but only by an absolute path.
        lenders = filter(Path.is_dir, [self.root / _LFS_ALTERNATE])
        lines = (f"{folder / 'objects'}\n" for folder in (self.original.common_dir, *lenders))
        _write(self.common_dir / _ALTERNATES, "".join(lines))

    def borrow_lfs_storage(self, storage: str) -> None:
        """Use the folder that the user's `lfs.storage` names, if any, from the next `create` on."""
        shutil.rmtree(folder := self.root / _LFS_ALTERNATE, ignore_errors=True)
        if storage:
            (folder / "objects").mkdir(parents=True)
            (folder / "lfs").symlink_to(self.original.common_dir / storage)

    def copy_refs(self, extra: Mapping[str, str], start: str) -> None:
        """Replace all refs with the original's and with `extra`, leaving out the batch's other branches.

        `start` is the commit that the worktree is about to check out.
        """
        listing = git(self.original.root, "for-each-ref", f"--format={_REF_FORMAT}", *_COPIED_REFS).stdout
        refs, symbolic, commits, tags = {}, {}, set(), set()
        for line in filter(None, listing.split("\n")):
            name, symref, target, kind, *peeled = line.split(" ")
            if f"-{self.batch_id}" in name or "commit" not in (kind, *peeled):
                continue
            if symref:  # Such as origin/HEAD, by which scripts find the default branch.
                symbolic[name] = symref
                continue
            refs[name] = target
            commits.add(peeled[0] or target)
            if kind == "tag":
                tags.add(target)
        if (targets := " ".join(sorted(commits | tags))) != _read(self.root / _BORROWED).partition("\n")[2]:
            (self.root / _BORROWED).write_text(f"{self._pin_borrowed(commits, tags)}\n{targets}")
        (self.root / _KEPT).write_text("".join(f"{commit}\n" for commit in (start, *extra.values())))
        for folder in ("refs", "logs"):
            shutil.rmtree(self.common_dir / folder, ignore_errors=True)
            (self.common_dir / folder).mkdir(exist_ok=True)
        lines = (f"{target} {name}\n" for name, target in {**refs, **extra}.items())
        _write(self.common_dir / "packed-refs", "".join(lines))
        for name, symref in symbolic.items():
            (self.common_dir / name).parent.mkdir(parents=True, exist_ok=True)
            _write(self.common_dir / name, f"ref: {symref}\n")

    def borrowed(self) -> list[str]:
        """Return the one commit whose history has the user's branches and tags, or [] if there are none."""
        return _read(self.root / _BORROWED).partition("\n")[0].split()

    def _pin_borrowed(self, commits: Collection[str], tags: Collection[str]) -> str:
        """Protect the objects of the user's refs from `git gc`, as the user may delete a ref meanwhile."""
        if not commits:
            return ""
        root, signature = self.original.root, "Taskplane <> 0 +0000"
        lines = [f"tree {git(root, 'mktree').line}", *(f"parent {commit}" for commit in sorted(commits))]
        lines += [f"author {signature}", f"committer {signature}", "", "Keep what a lane borrows", ""]
        # `commit-tree` takes parents as arguments, and there may be too many for that.
        pin_commit = git(root, "hash-object", "-w", "-t", "commit", "--stdin", stdin="\n".join(lines)).line
        self.original.set_own_refs({f"{self.pin_prefix}/borrowed": pin_commit})
        if tags:  # No commit can keep a tag object, so those are copied.
            git(self.root, "pack-objects", "-q", ".git/objects/pack/pack", stdin="\n".join([*tags, ""]))
        return pin_commit

    def fetch_missing(self, commit: str, inheritance: InheritedSettings) -> None:
        """Make a partial clone download the files of `commit` once, instead of once for each lane."""
        enabled = (key for key, value in inheritance.settings if value == "true")
        if not (key := next((key for key in enabled if key.endswith(".promisor")), None)):
            return
        root, remote = self.original.root, key.removeprefix("remote.").removesuffix(".promisor")
        for _ in ("trees", "blobs"):
            listing = git(root, "rev-list", "--objects", "--no-walk", "--missing=print", commit).stdout
            if missing := [f"{line[1:]}\n" for line in listing.split("\n") if line.startswith("?")]:
                fetch = (*_FETCH, "--filter=blob:none", "--stdin", remote)
                git(root, *fetch, stdin="".join(missing), config={"fetch.negotiationAlgorithm": "noop"})

    def commit_tree(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        *,
        sign: bool,
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Create a commit here. The original signs it, as the sandbox has no key and an agent's config."""
        if sign and self.original.signs_commits:
            env = {**(env or {}), "GIT_OBJECT_DIRECTORY": str(self.common_dir / "objects")}
            return self.original.commit_tree(tree, parents, message, sign=True, env=env)
        return super().commit_tree(tree, parents, message, sign=False, env=env)

    def publish(self, refs: Mapping[str, str]) -> None:
        """Copy these commits to the original repository, and point its `refs` at them."""
        self._publish_lfs_objects()
        # `git fetch` would slow down with the number of the original's refs, and so with each task.
        known = (f"^{commit}" for commit in (*self.borrowed(), *self.saved_commits()))
        revisions = [*refs.values(), *known, ""]
        with tempfile.TemporaryDirectory(dir=self.common_dir, prefix="taskplane-") as folder:
            pack = ("pack-objects", "-q", "--revs", "--local", "--non-empty", f"{folder}/pack")
            git(self.root, *pack, stdin="\n".join(revisions), config=_THROWAWAY_PACK)
            for file in Path(folder).glob("*.pack"):
                git(self.original.root, "unpack-objects", "-q", stdin=file)
        self.pin(refs)

    def pin(self, refs: Mapping[str, str]) -> None:
        """Point the original's `refs` at commits that it has, except for branches checked out there."""
        if movable := {ref: commit for ref, commit in refs.items() if not self.original.is_checked_out(ref)}:
            self.original.set_own_refs(movable)

    def keep(self, ref: str, commit: str) -> None:
        """Publish the commit under a ref that outlasts the lane."""
        self.publish({ref: commit})
        with (self.root / _KEPT).open("a") as file:
            file.write(f"{commit}\n")

    def saved_commits(self) -> set[str]:
        """Return the commits that the original will not lose: those given to `copy_refs` and `keep`."""
        return set(_read(self.root / _KEPT).split())

    def _publish_lfs_objects(self) -> None:
        link = self.root / _LFS_ALTERNATE / "lfs"
        store = link.readlink() if link.is_symlink() else self.original.common_dir / "lfs"
        for file in self.common_dir.glob("lfs/objects/*/*/*"):
            target = store / file.relative_to(self.common_dir / "lfs")
            if not target.exists() and file.resolve().is_relative_to(self.common_dir):
                target.parent.mkdir(parents=True, exist_ok=True)
                # Through a hard link, the lane could change the user's copy.
                shutil.copyfile(file, self.root / "large-file").replace(target)

    def remove(self) -> None:
        (self.root / _BORROWED).unlink(missing_ok=True)
        self.original.delete_refs([f"{self.pin_prefix}/borrowed", self.start_pin])
        shutil.rmtree(self.root, ignore_errors=True)
        # The folder above this one stays. A sandbox that is starting fails if a folder to hide has gone.
        with suppress(OSError):  # It holds other lanes.
            self.root.parent.rmdir()


def original_folder(common_dir: Path) -> Path:
    """Return the user's git folder if `common_dir` belongs to a private repository, else `common_dir`."""
    if common_dir.match(f"{PRIVATE_FOLDER}/*/*/.git") and (objects := _read(common_dir / _ALTERNATES)):
        return Path(objects.removesuffix("\n")).parent
    return common_dir


def _read(file: Path) -> str:
    with suppress(FileNotFoundError):
        return read_exactly(file)
    return ""


def _write(file: Path, text: str) -> None:
    """Replace a file atomically if its text differs. Paths and ref names need not be UTF-8."""
    if _read(file) != text:
        write_anew(temporary := file.with_name("taskplane-draft"), os.fsencode(text))
        temporary.replace(file)
