"""Detecting from git whether an orch branch is merged already. The journal only names its base branch."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from pydantic import Field

from taskplane.base_branch.content_overlap import has_work
from taskplane.core.ref_names import BRANCH_PREFIXES
from taskplane.core.state.batch import BatchState
from taskplane.git.command import git
from taskplane.git.repository import Repository
from taskplane.journal.store import DamagedJournal, Journal
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import added_ignored_records, folders_marked_done
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.roots import shown_id
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import present_repositories


class MergedInto(Model):
    """Where all the work of an orch branch has gone."""

    into: str
    is_pulled: bool  # If False, only the remote-tracking branch `into` has the work.
    repos_to_pull: tuple[str, ...]  # Empty outside a workspace of several repositories.
    bases: tuple[tuple[str, str], ...] = Field(default=(), exclude=True)  # Each repository, with its branch.

    @property
    def pull(self) -> str:
        return "`git pull`" + (f" in {listed(self.repos_to_pull)}" if self.repos_to_pull else "")

    @property
    def merge(self) -> str:
        """The command that merges the base branch, or one for each repository if their branches differ."""
        if len({base for _, base in self.bases}) < 2:
            return f"`git merge {self.into}`"
        return " and ".join(f"`git merge {base}` in {repo}" for repo, base in self.bases)

    def __str__(self) -> str:
        return f"merged into {self.into}" + ("" if self.is_pulled else ", which you have not pulled")


def batch_id_of(branch: str) -> str:
    return branch.rpartition("-")[2]


def find_batch(workspace: Workspace, id: str) -> BatchState | None:
    with suppress(DamagedJournal), Journal.open(workspace.journal) as journal:
        return journal.batch(id) if id in journal.batch_ids() else None
    return None


def base_branch_of(batch: BatchState | None, repo: str, repository: Repository) -> str | None:
    """Return the base branch. The journal comes first, as the current branch may only be a trial merge."""
    integrated_into = batch.integration.into.get(repo) if batch and batch.integration else None
    began_on = batch.start.origins[repo].base_branch if batch and repo in batch.start.origins else None
    for name in filter(None, [integrated_into, began_on, repository.current_branch()]):
        if name.partition("/")[0] not in BRANCH_PREFIXES and repository.branch_tip(name):
            return name
    return None


def is_work_merged(workspace: Workspace, repo: str, repository: Repository, base: str, tip: str) -> bool:
    """Whether `base` has the work of `tip`, even if only in the form that a later batch gave it."""
    if has_work(repository, base, tip):
        return True
    later: set[str | None] = set(map(repository.resolve, repository.refs("refs/heads/orch/", containing=tip)))
    # The pins of a batch's work outlast its branch.
    ids = {pin.split("/")[2] for pin in repository.refs("refs/taskplane/", containing=tip)}
    for id in ids - {*map(batch_id_of, repository.branches("orch/"))}:
        if (batch := find_batch(workspace, id)) and repo in batch.tips:
            later.add(repository.resolve(batch.tips[repo]))
    others = filter(None, later - {tip})
    return any(repository.contains(other, tip) and has_work(repository, base, other) for other in others)


def possibly_merged_folders(repository: Repository, start: str, tips: Iterable[str]) -> set[str]:
    """Return the task folders whose `.DONE` has been in `start` or a user's branch, or was taken back.

    An orch branch that finished any other task is not merged anywhere. This takes three git calls for all
    `tips` together, where `is_work_merged` takes ten for each.
    """
    fork = git(repository.root, "merge-base", "--octopus", start, *tips, accept=(0, 1)).line

    def changed(*commits: str) -> list[str]:
        log = ("log", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature")
        options = ("--full-history", "--diff-merges=first-parent", *([f"^{fork}"] if fork else []))
        return git(repository.root, *log, *options, *commits, "--", f":(glob)**/{DONE_FILE}").fields

    local = (*(f"--exclude={prefix}/*" for prefix in BRANCH_PREFIXES), "--branches")
    users = (*local, "--exclude=*/orch/*", "--remotes", start)
    taken_back = ("--diff-filter=D", "--glob=refs/heads/orch", "--glob=refs/taskplane")
    return folders_marked_done([*changed(*users), *changed(*taken_back)])


def find_merged_batch(workspace: Workspace, batch: BatchState) -> MergedInto | None:
    """Say where a batch's work was merged, if the journal still shows it as waiting for integration."""
    has_result = batch.idle and not batch.integration and "succeeded" in batch.statuses().values()
    return find_merged(workspace, batch.names.orch_branch, batch) if has_result else None


def find_merged(workspace: Workspace, branch: str, batch: BatchState | None) -> MergedInto | None:
    """Say where the branch is merged, or None if any repository lacks some of its work."""
    repositories, into, unpulled = present_repositories(workspace), {}, {}
    last_tips = batch.tips if batch else {}
    missing = last_tips.keys() - repositories.keys()
    if batch and any(last_tips[repo] != batch.start.origins[repo].base_commit for repo in missing):
        return None
    for repo, repository in repositories.items():
        known = last_tips.get(repo)  # A deleted branch counts with its last tip.
        if not (tip := repository.branch_tip(branch) or (known and repository.resolve(known))):
            continue
        if not (base := base_branch_of(batch, repo, repository)):
            return None
        is_merged_into = partial(is_work_merged, workspace, repo, repository, tip=tip)
        if is_merged_into(f"refs/heads/{base}"):
            if _lacks_records(repository, f"refs/heads/{base}", tip):
                return None
            into[repo] = base
        elif (upstream := repository.upstream(base)) and is_merged_into(upstream):
            unpulled[repo] = upstream.removeprefix("refs/remotes/")
        else:
            return None
    if not (bases := unpulled or into):
        return None
    names, to_pull = listed(sorted({*bases.values()})), tuple(filter(shown_id, unpulled))
    return MergedInto(into=names, is_pulled=not unpulled, repos_to_pull=to_pull, bases=tuple(bases.items()))


def _lacks_records(repository: Repository, base: str, tip: str) -> bool:
    """Whether an ignored task is still pending in the checkout. Only integration marks it as done there."""
    records = added_ignored_records(repository, base, tip)
    markers = (repository.root / path for path in records if path.endswith(f"/{DONE_FILE}"))
    return any(marker.with_name(PROMPT_FILE).exists() and not marker.exists() for marker in markers)


def orch_branches(workspace: Workspace) -> list[str]:
    """List the orch branches of all repositories, oldest first. Outside git there are none."""
    try:
        repositories = filter(Repository.exists, map(Repository, workspace.repositories().values()))
        names = {name for repository in repositories for name in repository.branches("orch/")}
    except UserError:
        return []
    return sorted(names, key=lambda name: (batch_id_of(name), name))
