"""Committing everything in a lane: as a regular commit, or as a rescue commit that only saves the work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from taskplane.git.command import NO_HOOKS, GitError, git, private_index, scratch_folder
from taskplane.git.conflicts import merge_heads, open_conflicts
from taskplane.git.index import IndexListing
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.git.repository import Repository, literal_pathspecs, nul_terminated
from taskplane.git.submodules import declares_submodules, flatten_repositories, save_submodules
from taskplane.sandbox.refusals import with_explanation

_RESCUE_TRAILER = "Taskplane-Rescue"
# Marks a rescue commit with a secret or an oversized file. No commit that can land may descend from it.
REFUSED_TRAILER = "Taskplane-Refused"


class CommitRefused(GitError):
    """Git rejected a commit, usually because of a hook."""


@dataclass(frozen=True)
class CommitPolicy:
    hooks: bool
    seconds: float
    bookkeeping: Sequence[str]  # Taskplane's own files. A commit of only these skips the hooks.
    variables: Mapping[str, str]  # The hooks' environment variables.


def commit_all(worktree: PrivateWorktree, message: str, forced: Sequence[str], policy: CommitPolicy) -> None:
    """Stage and commit everything as a person would, with hooks as the policy says. It is not signed."""
    worktree.settings.restore()
    _stage(worktree, message, forced)
    staged = worktree.git("diff-index", "--cached", "--name-only", "-z", "HEAD").fields
    is_merging = bool(merge_heads(worktree))
    if not staged and not is_merging:
        return
    commit = ("commit", "-qF", "-", "--no-gpg-sign")
    # No worker could fix a hook's objection to Taskplane's own files.
    bookkeeping = tuple(f"{path}/" for path in policy.bookkeeping)
    only_bookkeeping = all(f"{path}/".startswith(bookkeeping) for path in staged)
    config = {} if policy.hooks and (is_merging or not only_bookkeeping) else NO_HOOKS
    result = worktree.git(
        *commit, stdin=message, config=config, env=policy.variables, seconds=policy.seconds, accept=range(256)
    )
    if result.code and worktree.locks():
        raise GitError(f"git commit failed: {result.error_text}")
    if result.code:
        output = with_explanation(worktree.sandbox, result.error_text)
        raise CommitRefused(f"git refused the commit (see worktrees.skipHooks): {output}")


def make_rescue_commit(
    worktree: PrivateWorktree, message: str, forced: Sequence[str], *, refused: bool = False
) -> str:
    """Return a commit of everything here that no hook or signer can refuse. All writers have stopped."""
    worktree.repair()
    worktree.settings.restore()
    worktree.drop_locks()
    _stage(worktree, message, forced)
    repository, head, tree = worktree.repository, worktree.head(), worktree.git("write-tree").line
    if tree == repository.tree_of(head):
        return head
    return repository.commit_tree(tree, [head], rescue_message(message, refused=refused), sign=False)


def rescue_message(subject: str, *, refused: bool = False) -> str:
    return f"{subject}\n\n{_RESCUE_TRAILER}: yes\n" + (f"{REFUSED_TRAILER}: yes\n" if refused else "")


def commit_before_rescue(repository: Repository, commit: str) -> str:
    """Return the last regular commit: `commit` itself, or its parent if it is a rescue commit."""
    log = ("log", "-1", "--no-show-signature", f"--format=%(trailers:key={_RESCUE_TRAILER},valueonly)%P")
    *trailer, parent = git(repository.root, *log, commit).line.split("\n")
    return parent if trailer else commit


def snapshot(worktree: PrivateWorktree, parents: Sequence[str], message: str) -> str:
    """Return a commit of the files as they are. HEAD and the index do not change."""
    save_submodules(worktree.path, worktree.checkout, worktree.checkout, message)
    with scratch_folder(worktree.path) as scratch:
        index = worktree.copy_index(scratch)
        worktree.git("add", "-A", env=index)
        _correct_index(worktree, index)
        tree = worktree.git("write-tree", env=index).line
    return worktree.repository.commit_tree(tree, list(dict.fromkeys(parents)), f"{message}\n", sign=False)


def commit_files(worktree: PrivateWorktree, paths: Sequence[str], message: str) -> str:
    """Return a commit on top of HEAD that adds only these files, ignored or not. HEAD does not move."""
    head = worktree.head()
    with private_index(worktree.path, head) as index:
        add = ("update-index", "--add", "--replace", "-z", "--stdin")
        worktree.git(*add, stdin=nul_terminated(paths), env=index)
        tree = worktree.git("write-tree", env=index).line
    return worktree.repository.commit_tree(tree, [head], f"{message}\n", sign=False)


def _stage(worktree: PrivateWorktree, message: str, forced: Sequence[str]) -> None:
    if merge_heads(worktree) and open_conflicts(worktree):
        worktree.git("merge", "--quit")  # Concluding the merge would pass the markers off as a resolution.
    # `add` fails or makes a gitlink at a nested repository, so the tree is searched for one only then.
    folder, root = worktree.path, worktree.checkout
    is_staged = not declares_submodules(folder) and worktree.git("add", "-A", accept=range(256)).code == 0
    index = IndexListing(folder)
    if not is_staged or index.has_gitlink():
        flatten_repositories(folder, root)
        save_submodules(folder, root, root, message)
        worktree.git("add", "-A")
    untracked = (path for path in forced if not index.has_file(path))
    if present := literal_pathspecs(path for path in untracked if (folder / path).exists()):
        worktree.git("add", "-f", "--", *present)
    _correct_index(worktree, {})


def _correct_index(worktree: PrivateWorktree, index: dict[str, str]) -> None:
    """Stage the new work that the excludes for setup's files hide, and unstage the user's copied files."""
    new_work, users_files = worktree.supplied.new_files(), worktree.supplied.copied_files()
    for option, paths in (("--add", new_work), ("--force-remove", users_files)):
        if paths:
            worktree.git("update-index", option, "-z", "--stdin", stdin=nul_terminated(paths), env=index)
