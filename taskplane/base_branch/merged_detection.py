"""Whether an orch branch still waits for integration. The journal only says which branch is its base."""

from contextlib import suppress

from taskplane.base_branch.content_overlap import has_work
from taskplane.core.ref_names import BRANCH_PREFIXES
from taskplane.core.state.batch import BatchState
from taskplane.git.repository import Repository
from taskplane.journal.store import DamagedJournal, Journal
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.roots import shown_id
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import present_repositories


class Merged(Model):
    """Where all the work of an orch branch has gone."""

    into: str
    is_pulled: bool  # Otherwise `into` is a remote-tracking branch, and only that has the work.
    repos_to_pull: tuple[str, ...]  # Only in a workspace.

    @property
    def pull(self) -> str:
        return "`git pull`" + (f" in {listed(self.repos_to_pull)}" if self.repos_to_pull else "")

    def __str__(self) -> str:
        return f"merged into {self.into}" + ("" if self.is_pulled else ", which you have not pulled")


def batch_id_of(branch: str) -> str:
    return branch.rpartition("-")[2]


def batch_of(workspace: Workspace, id: str) -> BatchState | None:
    with suppress(DamagedJournal), Journal.open(workspace.journal) as journal:
        return journal.batch(id) if id in journal.batch_ids() else None
    return None


def base_of(batch: BatchState | None, repo: str, repository: Repository) -> str | None:
    """A branch on which the operator only tries the work out must not pass for it."""
    names = []
    if batch:
        names += [
            batch.integration.into.get(repo) if batch.integration else None,
            batch.start.origins[repo].base_branch if repo in batch.start.origins else None,
        ]
    for name in filter(None, [*names, repository.current_branch()]):
        if name.partition("/")[0] not in BRANCH_PREFIXES and repository.branch_tip(name):
            return name
    return None


def is_in(workspace: Workspace, repo: str, repository: Repository, base: str, tip: str) -> bool:
    """Whether `base` has the work of `tip`, if only as a later batch has changed it."""
    if has_work(repository, base, tip):
        return True
    later: set[str | None] = set(map(repository.resolve, repository.refs("refs/heads/orch/", containing=tip)))
    # The pins of a batch's work outlast its branch.
    ids = {pin.split("/")[2] for pin in repository.refs("refs/taskplane/", containing=tip)}
    for id in ids - {*map(batch_id_of, repository.branches("orch/"))}:
        if (batch := batch_of(workspace, id)) and repo in batch.tips:
            later.add(repository.resolve(batch.tips[repo]))
    return any(
        repository.contains(each, tip) and has_work(repository, base, each)
        for each in filter(None, later - {tip})
    )


def merged_result(workspace: Workspace, batch: BatchState) -> Merged | None:
    """Of a batch that would otherwise be said to wait for integration."""
    has_result = batch.rest and not batch.integration and "succeeded" in batch.statuses().values()
    return find_merged(workspace, batch.names.orch_branch, batch) if has_result else None


def find_merged(workspace: Workspace, branch: str, batch: BatchState | None) -> Merged | None:
    """None while any repository lacks some of its work. A deleted branch counts with its last tip."""
    repositories, into, unpulled = present_repositories(workspace), {}, {}
    for repo, last in batch.tips.items() if batch else ():
        if repo not in repositories and batch and last != batch.start.origins[repo].base_commit:
            return None
    for repo, repository in repositories.items():
        known = batch and batch.tips.get(repo)
        if not (tip := repository.branch_tip(branch) or (known and repository.resolve(known))):
            continue
        if not (base := base_of(batch, repo, repository)):
            return None
        if is_in(workspace, repo, repository, f"refs/heads/{base}", tip):
            into[repo] = base
        elif (upstream := repository.upstream(base)) and is_in(workspace, repo, repository, upstream, tip):
            unpulled[repo] = upstream.removeprefix("refs/remotes/")
        else:
            return None
    names = sorted({*(unpulled or into).values()})
    to_pull = tuple(filter(shown_id, unpulled))
    return Merged(into=listed(names), is_pulled=not unpulled, repos_to_pull=to_pull) if names else None


def orch_branches(workspace: Workspace) -> list[str]:
    """Those of any repository, oldest first. Outside git there are none."""
    try:
        repositories = filter(Repository.exists, map(Repository, workspace.repositories().values()))
        names = {name for each in repositories for name in each.branches("orch/")}
    except UserError:
        return []
    return sorted(names, key=lambda name: (name.rpartition("-")[2], name))
