"""A worktree of our own, which may be reset and removed."""

import os
import re
import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from taskplane.git.command import NO_HOOKS, TIMEOUT_SECONDS, GitError, Output, git
from taskplane.git.index import has_gitlink
from taskplane.git.repository import Repository, literal
from taskplane.git.submodules import (
    check_out_submodules,
    declares_submodules,
    flatten_repositories,
    save_submodules,
)
from taskplane.git.supplied import Supplied

_RESCUE_TRAILER = "Taskplane-Rescue"
_OVERRULED = {"submodule.recurse": "false", "diff.autoRefreshIndex": "true"}  # Whatever the user has set.
_IN_REFTABLE = "refs/heads/.invalid"  # What the file HEAD then says, on a branch or not.


class CommitRefused(GitError):
    """By a hook, most often."""


@dataclass(frozen=True)
class CommitPolicy:
    hooks: bool
    sign: bool
    seconds: float
    bookkeeping: Sequence[str]


@dataclass(frozen=True)
class Worktree:
    repository: Repository
    path: Path
    slot: str  # Whoever takes the worktree over ends this slot's processes, and so any git left at work here.

    def git(
        self,
        *arguments: str,
        accept: Container[int] = (0,),
        stdin: str = "",
        config: Mapping[str, str] = NO_HOOKS,
        seconds: float = TIMEOUT_SECONDS,
    ) -> Output:
        from taskplane.processes import OWNER_VARIABLE  # With psutil, which `orch-status` can do without.

        config = {**self.git_config(), **config, **_OVERRULED}
        env = {OWNER_VARIABLE: f"{self.slot}.git"}
        return git(self.path, *arguments, accept=accept, stdin=stdin, env=env, config=config, seconds=seconds)

    def exists(self) -> bool:
        return self._linked_dir() is not None

    @property
    def git_dir(self) -> Path:
        """Asked before every command: without its link, git would climb to the operator's checkout."""
        if folder := self._linked_dir():
            return folder
        raise GitError(f"{self.path} is no longer a worktree")

    def repair(self) -> None:
        """Restore the link to the repository, if it was deleted or the project has moved.

        In a copy of the project, `git worktree repair` would take the original's worktrees away from it.
        """
        if not self.path.is_dir() or self.exists():
            return
        link = self.path / ".git"
        with self.repository.administration():
            for record in self.repository.common_dir.glob("worktrees/*/gitdir"):
                if Path(os.fsdecode(record.read_bytes().strip())).parts[-3:] == link.parts[-3:]:
                    record.write_bytes(bytes(link) + b"\n")
                    link.write_bytes(b"gitdir: " + bytes(record.parent) + b"\n")

    def put_back(self, commit: str) -> None:
        """The missing files of the index, of `commit` and of the submodules. No other file changes."""
        missing = ("checkout-index", "-aq")
        self._drop_leftovers()
        self.git(*missing, accept=(0, 1))
        self.git("merge", "--quit")
        self.git("read-tree", commit)
        self.git(*missing, accept=(0, 1))
        self.git("submodule", "foreach", "--recursive", "git checkout-index -aq || true", accept=(0, 1, 128))

    @property
    def supplied(self) -> Supplied:
        return Supplied(self.path, self.git_dir)

    def git_config(self) -> dict[str, str]:
        """What anyone who runs git here needs."""
        config, hooks = self.supplied.git_config(), self.repository.hooks_path
        # Tools such as husky generate their hooks into an ignored folder, which only the checkout has.
        if hooks and not (self.path / hooks).exists():
            config["core.hooksPath"] = str(self.repository.root / hooks)
        return config

    def scoped_git_config(self) -> dict[str, str]:
        """The same, for a process that runs git in other repositories too."""
        file = self.git_dir / "taskplane-config"
        file.write_text("")
        for key, value in self.git_config().items():
            self.git("config", "--file", str(file), key, value)
        return {f"includeIf.gitdir:{re.sub(r'[][*?]', '?', str(self.git_dir))}.path": str(file)}

    def head(self) -> str:
        return self.loose_head() or self.git("rev-parse", "HEAD").line

    def loose_head(self) -> str | None:
        """HEAD's commit at the price of no process, if git has it in a plain file."""
        with suppress(OSError):
            ref = self._head_ref()
            file = self.repository.common_dir / ref if ref else self.git_dir / "HEAD"
            if found := re.fullmatch(rb"([0-9a-f]{40,64})\n", file.read_bytes()):
                return found[1].decode()
        return None

    def reset(self, commit: str, branch: str | None = None) -> None:
        """Hold exactly `commit`, plus ignored files. The caller has saved what was here."""
        self.repair()
        if new := not self.exists():
            if self.path.is_dir() and any(self.path.iterdir()):
                self.set_aside()  # Git no longer knows it, so nothing shows that it was saved.
            with self.repository.administration():
                add = ("worktree", "add", "-ff", "--detach", "--no-checkout", str(self.path), commit)
                git(self.repository.root, *add)
        self._drop_leftovers()
        self.repository.drop_ref_locks([f"refs/heads/{branch}"] if branch else [])
        # Git may still count the branch as that of a worktree that is gone.
        onto = ("--no-track", "--ignore-other-worktrees", "-B", branch) if branch else ("--detach",)
        try:
            self.git("checkout", "-qf", *onto, commit)
            self.git("clean", "-qffd")
            check_out_submodules(self.path, self.repository.root, self.repository.root)
        except GitError:
            if new:
                self.remove()
            raise

    def restore(self, tree: str) -> None:
        """Make `tree` the uncommitted changes."""
        self.git("read-tree", "-u", "--reset", tree)
        check_out_submodules(self.path, self.repository.root, self.repository.root)

    def wipe(self, paths: Sequence[str] = (".",)) -> None:
        """Remove the ignored files too."""
        if self.exists():
            self.git("clean", "-qffdx", "--", *literal(paths))

    def locks(self) -> list[Path]:
        """Those of the index, HEAD and the branch."""
        ref, own = self._head_ref(), [*self.git_dir.glob("*.lock"), *self.git_dir.glob("reftable/*.lock")]
        return [*own, *self.repository.ref_locks([ref] if ref else [])]

    def undo_unstaged(self) -> None:
        self.git("checkout-index", "-afu")

    def fingerprint(self, names: Sequence[str]) -> str:
        """Changes when a staged file with one of these names does."""
        return (
            self.git("ls-files", "-sz", "--", *(f":(glob)**/{name}" for name in names)).stdout
            if names
            else ""
        )

    def commit(self, message: str, forced: Sequence[str], policy: CommitPolicy) -> None:
        """Commit everything, as a person would."""
        self._stage(message, forced)
        staged = self.git("diff-index", "--cached", "--name-only", "-z", "HEAD").fields
        if not staged and not self.is_merging():
            return
        if policy.sign:
            self.repository.check_signer()  # With its own short limit: hooks may take long, but it may not.
        commit = ("commit", "-qF", "-", *(() if policy.sign else ("--no-gpg-sign",)))
        # No worker could mend a hook's objection to the runner's own entries.
        records = tuple(f"{path}/" for path in policy.bookkeeping)
        only_records = all(f"{path}/".startswith(records) for path in staged)
        hooks = policy.hooks and (self.is_merging() or not only_records)
        config = {} if hooks else NO_HOOKS
        done = self.git(*commit, stdin=message, config=config, seconds=policy.seconds, accept=range(256))
        if done.code and self.locks():
            raise GitError(f"git commit failed: {done.complaint}")
        if done.code:
            raise CommitRefused(f"git refused the commit (see worktrees.skipHooks): {done.complaint}")

    def rescue(self, message: str, forced: Sequence[str]) -> str:
        """A commit of everything here, which no hook or signer can refuse. Writers have been stopped."""
        self.repair()
        self._drop_leftovers()
        self._stage(message, forced)
        head, tree = self.head(), self.git("write-tree").line
        if tree == self.repository.tree_of(head):
            return head
        return self.repository.commit_tree(tree, [head], f"{message}\n\n{_RESCUE_TRAILER}: yes\n", sign=False)

    def is_on_branch(self) -> bool:
        if (ref := self._head_ref()) == _IN_REFTABLE:
            ref = self.git("symbolic-ref", "-q", "HEAD", accept=(0, 1)).line
        return bool(ref)

    def is_merging(self) -> bool:
        return (self.git_dir / "MERGE_HEAD").exists()

    def open_conflicts(self) -> list[str]:
        """The unmerged paths that nobody has touched since the merge, or that still have markers."""
        unmerged = self.git("diff-files", "--name-only", "--diff-filter=U", "-z").fields
        if not unmerged:
            return []
        edited = self.git("diff", "--name-only", "--no-renames", "-z", "AUTO_MERGE", accept=(0, 128)).fields
        return [
            path for path in unmerged if path not in edited or self.has_markers(path, ("HEAD", "MERGE_HEAD"))
        ]

    def has_markers(self, path: str, sides: Sequence[str]) -> bool:
        """More lines that look like conflict markers than either side of the merge has."""
        if not (self.path / path).is_file():
            return False
        texts = [self.git("cat-file", "blob", f"{side}:{path}", accept=(0, 128)).stdout for side in sides]
        known, found = (
            [_markers(text) for text in texts],
            _markers(os.fsdecode((self.path / path).read_bytes())),
        )
        return any(found[kind] > sum(side[kind] for side in known) for kind in found)

    def set_aside(self) -> Path:
        """Move the files to a plain folder beside this one."""
        aside = self.path.rename(tempfile.mkdtemp(prefix=f"unsaved-{self.path.name}-", dir=self.path.parent))
        with suppress(OSError):
            (aside / ".git").unlink()
        return aside

    def remove(self) -> None:
        """The caller has saved what was here."""
        self.repair()
        if _canonical(self.path) in map(_canonical, self.repository.worktrees()):
            shutil.rmtree(self.path, ignore_errors=True)  # Git refuses a folder that lost its link.
            with self.repository.administration():
                git(self.repository.root, "worktree", "remove", "-ff", str(self.path))

    def _head_ref(self) -> str:
        """Empty if HEAD is detached."""
        return (self.git_dir / "HEAD").read_text(errors="replace").partition("ref: ")[2].strip()

    def _linked_dir(self) -> Path | None:
        with suppress(OSError):
            folder = _follow(self.path, (self.path / ".git").read_bytes(), self.repository.common_dir)
            if folder and folder.is_dir():
                return folder
        return None

    def _stage(self, message: str, forced: Sequence[str]) -> None:
        if self.is_merging() and self.open_conflicts():
            # Concluding the merge would pass the markers off as a resolution.
            self.git("merge", "--quit")
        # At a repository in here, `add` fails or makes a gitlink. So as a rule no other walk looks for one.
        folder, root = self.path, self.repository.root
        if (
            declares_submodules(folder)
            or self.git("add", "-A", accept=range(256)).code
            or has_gitlink(folder)
        ):
            flatten_repositories(folder, root, self.git_config())
            save_submodules(folder, root, root, message)
            self.git("add", "-A")
        self.supplied.stage_newcomers()
        if present := literal(path for path in forced if (self.path / path).exists()):
            self.git("add", "-f", "--", *present)

    def _drop_leftovers(self) -> None:
        """What a killed git command leaves behind would block the next one."""
        for lock in self.locks():
            lock.unlink(missing_ok=True)
        for half_done in ("rebase-merge", "rebase-apply", "sequencer"):
            shutil.rmtree(self.git_dir / half_done, ignore_errors=True)


def before_rescue(repository: Repository, commit: str) -> str:
    """The last commit that was made properly: `commit` itself, or its parent if it is a rescue."""
    form = f"--format=%(trailers:key={_RESCUE_TRAILER},valueonly)%P"
    *trailer, parent = git(repository.root, "log", "-1", "--no-show-signature", form, commit).line.split("\n")
    return parent if trailer else commit


@lru_cache(maxsize=256)  # It is asked before every command, and all the while an agent runs.
def _follow(worktree: Path, link: bytes, common_dir: Path) -> Path | None:
    """In a copy of the project, the link still leads to the original."""
    folder = (worktree / os.fsdecode(link).removeprefix("gitdir: ").removesuffix("\n")).resolve()
    return folder if folder.is_relative_to(common_dir.resolve()) else None


def _canonical(path: Path) -> str:
    """Git records where links lead, and on macOS it joins a letter and its accent."""
    return unicodedata.normalize("NFC", str(path.resolve()))


def _markers(text: str) -> Counter[str]:
    return Counter(line[0] for line in re.findall(r"^(?:<{7,} |>{7,} |\|{7,} |={7}\r?$)", text, re.MULTILINE))
