"""Reading and writing a repository's refs, objects and config. Nothing here changes a checkout."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskplane.git.command import TIMEOUT_SECONDS, GitError, git, private_index
from taskplane.git.locks import STALE_SECONDS, drop_stale_reftable_lock
from taskplane.sandbox.credentials import config_home
from taskplane.util.clock import awake
from taskplane.util.files import locked
from taskplane.util.roots import RepoRoot

_SIGNER_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Repository:
    root: RepoRoot

    @cached_property
    def common_dir(self) -> Path:
        """The git folder that all of the repository's worktrees share."""
        return Path(git(self.root, "rev-parse", "--path-format=absolute", "--git-common-dir").line)

    @cached_property
    def real_common_dir(self) -> Path:
        return self.common_dir.resolve()

    @cached_property
    def git_dir(self) -> Path:
        """This checkout's own git folder. It differs from `common_dir` in a linked worktree."""
        link = self.root / ".git"
        return linked_folder(self.root, link.read_bytes()) if link.is_file() else link.resolve()

    @property
    def main_folder(self) -> Path:
        """The root of the main worktree, even if this checkout is a linked one."""
        return self.common_dir.parent if self.common_dir.name == ".git" else self.root

    def exists(self) -> bool:
        """Whether `root` has a `.git`. Without one, git would use an enclosing repository."""
        return (self.root / ".git").exists()

    def admin_lock(self) -> AbstractContextManager[None]:
        """Return the lock for adding, listing and removing worktrees, which race if run concurrently."""
        return locked(self.common_dir / "taskplane.lock")

    def resolve(self, name: str) -> str | None:
        arguments = ("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return git(self.root, *arguments, accept=(0, 1)).line or None

    def commit(self, name: str) -> str:
        if commit := self.resolve(name):
            return commit
        raise GitError(f"{name} names no commit in {self.root}", hint="see `git branch --all`")

    def branch_tip(self, branch: str) -> str | None:
        return self.resolve(f"refs/heads/{branch}")

    def may_have_branch(self, branch: str) -> bool:
        """Return False only if the branch surely does not exist, without starting git."""
        # Git packs a ref before it removes the ref's file, so the file is checked first.
        heads, packed = self.common_dir / "refs/heads", self.common_dir / "packed-refs"
        if not heads.is_dir() or (heads / branch).exists():  # A reftable has no such folder.
            return True
        return packed.exists() and os.fsencode(f" refs/heads/{branch}\n") in packed.read_bytes()

    def current_branch(self) -> str | None:
        ref = git(self.root, "symbolic-ref", "-q", "HEAD", accept=(0, 1)).line
        return ref.removeprefix("refs/heads/") or None

    def refs(
        self, *prefixes: str, merged_into: str | None = None, containing: str | None = None
    ) -> list[str]:
        filters = [f"--merged={merged_into}"] if merged_into else []
        filters += [f"--contains={containing}"] if containing else []
        return git(self.root, "for-each-ref", "--format=%(refname)", *filters, *prefixes).stdout.splitlines()

    def branches(self, prefix: str) -> list[str]:
        return [ref.removeprefix("refs/heads/") for ref in self.refs(f"refs/heads/{prefix}")]

    def branch_tips(self, prefix: str) -> dict[str, str]:
        listing = ("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", f"refs/heads/{prefix}")
        return dict(line.split(" ") for line in git(self.root, *listing).stdout.splitlines())

    def contains(self, commit: str, ancestor: str) -> bool:
        return git(self.root, "merge-base", "--is-ancestor", ancestor, commit, accept=(0, 1)).code == 0

    def set_ref(self, ref: str, commit: str) -> None:
        self._update_refs(ref, commit)

    def set_own_refs(self, refs: Mapping[str, str]) -> None:
        """Set refs that no other process moves. Any lock on one of them is stale, and is removed."""
        self.drop_ref_locks(list(refs))
        updates = "".join(f"update {ref} {commit}\n" for ref, commit in refs.items())
        self._update_refs("--stdin", stdin=updates)

    def _update_refs(self, *arguments: str, stdin: str = "") -> None:
        drop_stale_reftable_lock(self.common_dir)
        git(self.root, "update-ref", *arguments, stdin=stdin)

    def ref_locks(self, refs: Sequence[str]) -> list[Path]:
        """Return the lock files of `refs`, which may be globs, and of the refs below them."""
        patterns = (pattern for ref in refs for pattern in (f"{ref}.lock", f"{ref}/**/*.lock"))
        return [lock for pattern in patterns for lock in self.common_dir.glob(pattern)]

    def drop_ref_locks(self, refs: Sequence[str]) -> None:
        """Remove the locks of `refs`. The caller knows that no running process is moving them."""
        drop_stale_reftable_lock(self.common_dir)
        for lock in self.ref_locks(refs):
            lock.unlink(missing_ok=True)

    def delete_refs(self, refs: Sequence[str], only_at: str = "") -> None:
        """Delete refs. With `only_at`, fail unless they point at that commit."""
        # Git locks all packed refs for this. That lock may be anyone's, so a marker says when it is ours.
        marker = self.common_dir / "taskplane-deleting"
        with self.admin_lock():
            if marker.exists():
                self._drop_locks_of_deletion(marker.read_text().split())
            marker.write_text(" ".join(refs))
            try:
                old = f" {only_at}" if only_at else ""
                self._update_refs("--stdin", stdin="".join(f"delete {ref}{old}\n" for ref in refs))
            finally:
                marker.unlink()

    def _drop_locks_of_deletion(self, refs: Sequence[str]) -> None:
        """Clean up after an interrupted `delete_refs`. Its git may still run, and is given time to end."""
        deadline = awake() + STALE_SECONDS
        while locks := [*self.common_dir.glob("packed-refs.new"), *self.ref_locks(["packed-refs", *refs])]:
            if awake() > deadline:
                for lock in locks:
                    lock.unlink(missing_ok=True)
            time.sleep(0.05)

    def move_branch(self, branch: str, new: str, old: str | None) -> None:
        """Move the branch to `new` only if it is still at `old`. An `old` of None creates the branch."""
        if old and self.is_checked_out(f"refs/heads/{branch}") and (folder := self.checkout_of(branch)):
            hint = "run `git switch --detach` there"
            raise GitError(f"{branch} cannot move while it is checked out in {folder}", hint=hint)
        try:
            self._update_refs(f"refs/heads/{branch}", new, old or "")
        except GitError:
            if "/" in branch:
                self.check_prefix(branch.partition("/")[0])
            raise

    def check_prefix(self, prefix: str) -> None:
        if self.branch_tip(prefix):
            raise GitError(
                f"a branch named {prefix} keeps git from making the {prefix}/... branches of a batch",
                hint=f"rename it with `git branch -m {prefix} {prefix}-old`",
            )

    def delete_branch(self, branch: str, only_at: str = "") -> None:
        """Delete the branch unless it is checked out. With `only_at`, fail if it points elsewhere."""
        if not self.checkout_of(branch):
            self.delete_refs([f"refs/heads/{branch}"], only_at)

    def worktrees(self) -> dict[Path, str | None]:
        """Return the folder of each worktree, with its branch or None if it is detached."""
        with self.admin_lock():
            fields = git(self.root, "worktree", "list", "--porcelain", "-z").fields
        found: dict[Path, str | None] = {}
        for field in fields:
            key, _, value = field.partition(" ")
            if key == "worktree":
                found[folder := Path(value)] = None
            elif key == "branch":
                found[folder] = value.removeprefix("refs/heads/")
        return found

    def is_checked_out(self, ref: str) -> bool:
        """Whether any worktree has `ref` checked out. Only a reftable needs a git process for this."""
        common = self.common_dir
        if (common / "reftable").is_dir():
            return ref.startswith("refs/heads/") and bool(self.checkout_of(ref.removeprefix("refs/heads/")))
        for file in (common / "HEAD", *common.glob("worktrees/*/HEAD")):
            with suppress(FileNotFoundError):
                if file.read_bytes() == os.fsencode(f"ref: {ref}\n"):
                    return True
        return False

    def checkout_of(self, branch: str) -> Path | None:
        return next((folder for folder, name in self.worktrees().items() if name == branch), None)

    def setting(self, key: str, kind: str | None = None) -> str:
        options = [f"--type={kind}"] if kind else []
        return git(self.root, "config", *options, key, accept=(0, 1)).line

    @cached_property
    def signs_commits(self) -> bool:
        return self.setting("commit.gpgSign", "bool") == "true"

    def uses_lfs(self) -> bool:
        search = ("grep", "-qE", r"^[^#]*[[:space:]]filter=lfs", "HEAD", "--", ":(glob)**/.gitattributes")
        return git(self.root, *search, accept=(0, 1)).code == 0

    def check_identity(self) -> None:
        for role in ("AUTHOR", "COMMITTER"):
            if git(self.root, "var", f"GIT_{role}_IDENT", accept=(0, 128)).code:
                hint = "run `git config user.name NAME` and `git config user.email ADDRESS`"
                raise GitError("git does not know who you are, so it cannot commit", hint=hint)

    def check_signer(self) -> None:
        self.commit_tree(git(self.root, "mktree").line, [], "A trial of the signer\n", sign=True)

    def commit_tree(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        *,
        sign: bool,
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Create a commit and return its ID. With `sign`, it is signed if `commit.gpgSign` is set."""
        options = [word for parent in parents for word in ("-p", parent)]
        is_signed = sign and self.signs_commits
        flags, seconds = (["-S"], _SIGNER_TIMEOUT_SECONDS) if is_signed else ([], TIMEOUT_SECONDS)
        try:
            arguments = ("commit-tree", *flags, tree, *options)
            return git(self.root, *arguments, stdin=message, env=env, seconds=seconds).line
        except GitError as error:
            self.check_identity()
            if not is_signed:
                raise
            hint = "unlock your signing key, or run `taskplane config skipSigning true`"
            raise GitError(f"signing a commit failed: {error}", hint=hint) from None

    def merge_base(self, one: str, other: str) -> str:
        return git(self.root, "merge-base", one, other).line

    def find_merge_base(self, one: str, other: str) -> str | None:
        """Return the merge base of two commits, or None if their histories are unrelated."""
        return git(self.root, "merge-base", one, other, accept=(0, 1)).line or None

    def upstream(self, branch: str) -> str | None:
        """Return the branch's remote-tracking ref, falling back to the branch of that name on `origin`."""
        listing = ("for-each-ref", "--format=%(upstream)", f"refs/heads/{branch}")
        names = (git(self.root, *listing).line, f"refs/remotes/origin/{branch}")
        return next((name for name in names if name.startswith("refs/remotes/") and self.resolve(name)), None)

    def trailers(self, key: str, commits: str, paths: Sequence[str] = ()) -> list[str]:
        """Return a trailer's values on the first-parent `commits`, newest first."""
        # With `paths`, only commits that changed one of them count. Git's own limiting by path is not used,
        # because it misses a merge whose first parent lies outside the range.
        return [
            value
            for commit, value in self.commits_with_trailer(key, commits)
            if not paths or {*paths} & {*self.changed_paths(f"{commit}^", commit)}
        ]

    def commits_with_trailer(self, key: str, commits: str) -> list[tuple[str, str]]:
        """Return (commit, value) for each use of a trailer on the first-parent `commits`, newest first."""
        form = f"--format=%H %(trailers:key={key},valueonly,separator=%x20)"
        lines = git(self.root, "log", "--first-parent", "--no-show-signature", form, commits, "--").stdout
        return [(commit, value) for commit, *values in map(str.split, lines.splitlines()) for value in values]

    def messages(self, commits: str) -> dict[str, str]:
        """Return the message of each of the first-parent `commits`, newest first."""
        log = ("log", "-z", "--first-parent", "--no-show-signature", "--format=%H %B", commits, "--")
        return dict(entry.split(" ", 1) for entry in git(self.root, *log).fields)

    def has_changes_of(self, commit: str, other: str) -> bool:
        """Whether `commit` has every commit of `other`, or a rebased copy of it."""
        missing = ("rev-list", "-1", "--cherry-pick", "--right-only", "--no-merges", f"{commit}...{other}")
        return not git(self.root, *missing).stdout

    def last_change(self, commits: str, path: str) -> str | None:
        """Return the newest of the first-parent `commits` that changed `path`."""
        newest = git(self.root, "rev-list", "-1", "--first-parent", commits, "--", *literal_pathspecs([path]))
        return newest.line or None

    def untracked(self, folder: Path, patterns: Sequence[str]) -> list[str]:
        """Return the root-relative untracked files under `folder` that match these gitignore patterns."""
        if not patterns:
            return []
        prefix = folder.relative_to(self.root).as_posix()
        options = [f"--exclude={_anchor_pattern(prefix, pattern)}" for pattern in patterns]
        return git(folder, "ls-files", "-z", "--full-name", "--others", "--ignored", *options).fields

    def tree_of(self, commit: str) -> str:
        return git(self.root, "rev-parse", f"{commit}^{{tree}}").line

    def changed_paths(self, old: str, new: str) -> list[str]:
        return git(self.root, "diff-tree", "-r", "--name-only", "--no-renames", "-z", old, new).fields

    def blobs(self, commit: str) -> dict[str, str]:
        """Return the object ID of every file in `commit`, by path."""
        entries = (entry.split("\t", 1) for entry in git(self.root, "ls-tree", "-rz", commit).fields)
        return {path: info.split()[2] for info, path in entries}

    def has_path(self, commit: str, path: str) -> bool:
        return not git(self.root, "cat-file", "-e", f"{commit}:{path}", accept=(0, 1, 128)).code

    def text_of(self, blob: str) -> str:
        """Return the text of a blob, named by ID or as `COMMIT:PATH`, or "" if it does not exist."""
        return git(self.root, "cat-file", "blob", blob, accept=(0, 128)).stdout

    def store_text(self, text: str) -> str:
        """Store the text as a blob, and return the blob's ID."""
        return git(self.root, "hash-object", "-w", "--stdin", stdin=text).line

    def ignored(self, paths: Sequence[str]) -> set[str]:
        arguments = ("check-ignore", "--no-index", "--stdin", "-z")
        return set(git(self.root, *arguments, stdin=nul_terminated(paths), accept=(0, 1)).fields)

    def tree_with_checkout_files(self, base: str, paths: Sequence[str], forced: Sequence[str]) -> str:
        """Return `base` with `paths` as they are in the checkout. Under `forced`, ignored files count too."""
        with private_index(self.root, base) as index:
            for group, options in ((paths, ()), (forced, ("--force",))):
                if group:
                    add = ("add", "--sparse", *options, "--pathspec-from-file=-", "--pathspec-file-nul")
                    git(self.root, *add, stdin=nul_terminated(group), env=index)
            return git(self.root, "write-tree", env=index).line

    def tree_with_copies(self, base: str, files: Mapping[str, Path]) -> str:
        """Return `base` with the content of each file stored at the path that is its key."""
        with private_index(self.root, base) as index:
            for path, file in files.items():
                blob = git(self.root, "hash-object", "-w", f"--path={path}", "--", str(file)).line
                git(self.root, "update-index", "--add", "--cacheinfo", "100644", blob, path, env=index)
            return git(self.root, "write-tree", env=index).line

    def tree_with_files_of(self, base: str, source: str, paths: Iterable[str]) -> str:
        """Return `base` with `paths` as they are in `source`. A path that `source` lacks is removed."""
        options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
        fields = git(self.root, "diff-tree", *options, base, source).fields
        wanted, entries = set(paths), []
        for info, path in zip(fields[::2], fields[1::2], strict=True):
            if path in wanted:
                _, mode, _, object_id, _ = info.split()
                entries.append(f"{mode} {object_id}\t{path}")
        return self.tree_with_entries(base, entries)

    def tree_with_entries(self, base: str, entries: Sequence[str]) -> str:
        """Return `base` with `entries` applied. Each is a mode, an object ID and, after a tab, a path."""
        with private_index(self.root, base) as index:
            git(self.root, "update-index", "-z", "--index-info", stdin=nul_terminated(entries), env=index)
            return git(self.root, "write-tree", env=index).line

    def exclude(self, patterns: Sequence[str]) -> None:
        """Add patterns to `info/exclude`, which hides files from `git status` and is not tracked."""
        file = self.common_dir / "info" / "exclude"
        file.parent.mkdir(exist_ok=True)
        with file.open("a+b") as handle:
            handle.seek(0)
            present = handle.read().splitlines()
            if missing := [line for line in map(str.encode, patterns) if line not in present]:
                handle.write(b"\n".join([b"", b"# Taskplane", *missing, b""]))


def linked_folder(worktree: Path, link: bytes) -> Path:
    """Return the git folder that a worktree's `.git` file names."""
    return (worktree / os.fsdecode(link).removeprefix("gitdir: ").rstrip("\r\n")).resolve()


def users_git_file(name: str) -> Path:
    return config_home() / "git" / name


def unignored_files(folder: Path) -> list[str]:
    """Return the files under `folder` that git tracks or does not ignore. Some may have been deleted."""
    return sorted(set(git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").fields))


def _anchor_pattern(prefix: str, pattern: str) -> str:
    """Anchor a pattern that has a slash at `prefix`, since git would anchor it at the root."""
    negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    anchored = "/" in body.rstrip("/") and prefix != "."
    return f"{negation}/{prefix}/{body.lstrip('/')}" if anchored else pattern


def nul_terminated(paths: Sequence[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


def literal_pathspecs(paths: Iterable[str]) -> list[str]:
    """Turn paths into pathspecs in which no character is special."""
    return [f":(literal){path}" for path in paths]
