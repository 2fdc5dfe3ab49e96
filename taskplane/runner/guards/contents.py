"""Keeping secrets, large files, the user's own files and conflict markers off the orch branch."""

from collections.abc import Collection, Sequence

from taskplane.git.command import git
from taskplane.git.conflicts import merge_heads, open_conflicts
from taskplane.git.content_scan import ContentScanner, ScanFindings
from taskplane.git.index import read_index
from taskplane.git.new_commits import NewCommits
from taskplane.git.repository import literal_pathspecs, nul_terminated
from taskplane.git.status import WorktreeStatus
from taskplane.git.submodules import declared_paths, save_submodules
from taskplane.runner.guards.findings import InspectedWork
from taskplane.runner.guards.git_state import uncommit


def check_contents(
    work: InspectedWork, commits: NewCommits, status: WorktreeStatus, staged: Collection[str]
) -> None:
    """Refuse such content. Commits that have it are undone, so that no trace stays in the history."""
    worktree, limit = work.worktree, work.job.config.orchestrator.worktrees.max_file_mib
    known = list(dict.fromkeys([work.base, work.tip, work.mergeable]))
    copied = {*worktree.supplied.copied_files()}
    private_files = [worktree.checkout / path for path in copied]
    scanner = ContentScanner(worktree.path, known, int(limit * (1 << 20)), private_files)
    if work.start != work.tip:  # What earlier attempts committed counts too.
        commits = NewCommits.find(worktree.repository, known)
    tips = [worktree.head(), *merge_heads(worktree)]
    committed = scanner.scan_commits(commits.history_of(*tips)[0])
    files = {*committed.paths, *status.changed, *status.untracked, *staged, *worktree.supplied.new_files()}
    present = scanner.scan_files(files - copied)
    in_modules = _undo_in_submodules(work, scanner.max_bytes)
    gitlinks = {*committed.gitlinks, *status.gitlinks} - declared_paths(worktree.path)
    unwanted = committed.secret | committed.too_large | (committed.gitlinks & in_modules.gitlinks)
    unwanted |= committed.paths & (copied | gitlinks | present.secret)
    if unwanted:
        _undo_commits(work, tips, sorted(unwanted))
    if gitlinks:
        paths = nul_terminated(sorted(gitlinks))
        worktree.git("update-index", "--force-remove", "-z", "--stdin", stdin=paths)
    if refused := (present.secret | present.too_large | copied) & {*committed.paths, *status.changed}:
        # They are unstaged, so that an ignore rule can take effect.
        worktree.git("reset", "-q", "--", *literal_pathspecs(refused))
    present.secret |= in_modules.secret
    present.too_large |= in_modules.too_large
    present.conflicted |= {*in_modules.conflicted, *(open_conflicts(worktree) if status.unmerged else ())}
    _refuse(work, scanner, present)


def _undo_commits(work: InspectedWork, tips: Sequence[str], paths: list[str]) -> None:
    kept = work.keep(tips[0])
    uncommit(work, work.base, tips)
    work.findings.note_repair(
        f"The task's commits had content that must not be in the history, in {work.listed(paths)}. "
        f"They were undone, and their changes are uncommitted. The last one was {kept}."
    )


def _undo_in_submodules(work: InspectedWork, max_bytes: int) -> ScanFindings:
    """Return the refused content of submodules. The `gitlinks` are those whose commits were undone."""
    worktree, found = work.worktree, ScanFindings()
    for path in declared_paths(worktree.path):
        folder = worktree.path / path
        base = worktree.git("rev-parse", "-q", "--verify", f"{work.base}:{path}", accept=(0, 1)).line
        if not (base and (folder / ".git").exists()):
            continue
        if unmerged := {entry.path for entry in read_index(folder) if entry.stage != "0"}:
            found.conflicted |= {f"{path}/{file}" for file in unmerged}
            continue
        save_submodules(worktree.path, worktree.checkout, worktree.checkout, f"{work.job.id}: changes", path)
        commits = git(folder, "rev-list", "HEAD", "--not", base, "--remotes").stdout.split()
        scanner = ContentScanner(folder, [base], max_bytes)
        committed = scanner.scan_commits(commits)
        if committed.secret or committed.too_large:
            git(folder, "reset", "-q", base)
            found.gitlinks.add(path)
        present = scanner.scan_files(committed.paths)
        found.secret |= {f"{path}/{file}" for file in present.secret}
        found.too_large |= {f"{path}/{file}" for file in present.too_large}
        found.conflicted |= {f"{path}/{file}" for file in present.conflicted}
    return found


def _refuse(work: InspectedWork, scanner: ContentScanner, found: ScanFindings) -> None:
    findings, limit = work.findings, work.job.config.orchestrator.worktrees.max_file_mib
    findings.has_refused_content |= bool(found.secret or found.too_large)
    if found.secret:
        lines = {path: scanner.line_of_secret(path) for path in sorted(found.secret)}
        places = [f"{path}:{line}" if line else path for path, line in lines.items()]
        findings.refuse(
            f"A secret was found in {work.listed(places)}.",
            "It is the value of a secret variable, is shaped like a key, or is a copy of a private file. "
            "Remove it, and have the code read it from the environment.",
        )
    if found.too_large:
        findings.refuse(
            f"A file larger than {limit:g} MiB (worktrees.maxFileMiB) was refused: "
            f"{work.listed(sorted(found.too_large))}.",
            "Delete it, have git ignore it, or track it with Git LFS.",
        )
    if found.conflicted:
        findings.refuse(
            f"Conflicts or conflict markers were left in {work.listed(sorted(found.conflicted))}.",
            "Resolve them, and `git add` each file. If a file must have such lines, "
            "set its `conflict-marker-size` in .gitattributes.",
        )
