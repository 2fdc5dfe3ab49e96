"""Work in the stash, on a side branch or in an extra worktree, which the agent may have forgotten."""

from collections.abc import Iterator

from taskplane.git.command import NO_HOOKS, git
from taskplane.git.commits import snapshot
from taskplane.git.merge import merge_trees
from taskplane.git.new_commits import NewCommits
from taskplane.git.worktree import recorded_path
from taskplane.runner.guards.findings import InspectedWork


def remove_extra_worktrees(work: InspectedWork, since: int) -> None:
    """Turn each worktree that the agent added into a branch, which is then treated like its others."""
    worktree, repository = work.worktree, work.worktree.repository
    for file in repository.common_dir.glob("worktrees/*/commondir"):
        if file.parent.samefile(worktree.git_dir) or file.stat().st_mtime_ns <= since:
            continue
        if (folder := recorded_path(file.parent)).joinpath(".git").is_file():
            for lock in file.parent.glob("*.lock"):
                lock.unlink()
            git(folder, "add", "-A", "--ignore-errors", config=NO_HOOKS, accept=(0, 1, 128))
            head, tree = git(folder, "rev-parse", "HEAD").line, git(folder, "write-tree").line
            if tree != repository.tree_of(head):
                head = repository.commit_tree(tree, [head], f"Files left in {folder.name}\n", sign=False)
            repository.set_ref(f"refs/heads/worktree-{file.parent.name}", head)
            worktree.git("worktree", "remove", "-ff", str(folder))
            work.findings.note_repair(f"The extra worktree {folder.name} was removed.")


def warn_about_other_commits(work: InspectedWork, commits: NewCommits, candidates: set[str]) -> None:
    """Warn about `candidates` that a branch or the stash holds, unless the result has their changes."""
    worktree, result = work.worktree, None
    for commit, place in _named_commits(work):
        if commit not in candidates:
            continue
        kept = work.keep(commit)
        result = result or snapshot(worktree, [worktree.head()], "The result")
        # A stash keeps untracked files in its third parent.
        untracked = [
            path for parent in commits.parents[commit][2:] for path in worktree.repository.blobs(parent)
        ]
        lacking = [path for path in untracked if not (worktree.path / path).exists()]
        if work.without_records([*lacking, *_changes_lacking(work, result, commit)]):
            work.findings.warn(
                f"Changes were left in {place}. They are kept in {kept}.",
                "They do not land from there. Bring them in if the task needs them.",
            )


def _named_commits(work: InspectedWork) -> Iterator[tuple[str, str]]:
    listing = work.worktree.git(
        "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/stash"
    )
    for commit, ref in (line.split(" ", 1) for line in listing.stdout.split("\n") if line):
        if ref == "refs/stash":
            for entry in work.worktree.git("rev-list", "-g", ref).stdout.split():
                yield entry, "the stash"
        else:
            yield commit, f"the branch {ref.removeprefix('refs/heads/')}"


def _changes_lacking(work: InspectedWork, result: str, commit: str) -> list[str]:
    """Return the paths that merging `commit` would change. A conflict means that the agent redid the work."""
    repository = work.worktree.repository
    if not repository.find_merge_base(result, commit):
        return repository.changed_paths(result, commit)
    merged = merge_trees(work.worktree.path, result, commit)
    return [path for path in repository.changed_paths(result, merged.tree) if path not in merged.conflicts]
