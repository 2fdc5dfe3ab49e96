"""Whether an orch branch still waits for integration. The journal only says which branch is its base."""

from contextlib import suppress
from dataclasses import dataclass

from taskplane.batch.names import BRANCH_PREFIXES
from taskplane.batch.state import Batch
from taskplane.git.repository import Repository
from taskplane.journal.layout import present_repositories
from taskplane.journal.overlap import has_work
from taskplane.journal.store import DamagedJournal, Journal
from taskplane.roots import in_repo
from taskplane.settings.workspace import Workspace
from taskplane.text import listed


@dataclass(frozen=True)
class Merged:
    """Where all the work of an orch branch has gone."""

    into: str
    unpulled: tuple[str, ...]  # The repositories in which only the remote-tracking branch has it.

    @property
    def pull(self) -> str:
        return f"`git pull`{in_repo(listed(self.unpulled))}"

    def __str__(self) -> str:
        return f"merged into {self.into}" + ", which you have not pulled" * bool(self.unpulled)


def batch_id_of(branch: str) -> str:
    return branch.rpartition("-")[2]


def batch_of(workspace: Workspace, branch: str) -> Batch | None:
    with suppress(DamagedJournal), Journal.open(workspace.journal) as journal:
        if (id := batch_id_of(branch)) in journal.batch_ids():
            return batch if (batch := journal.batch(id)).names.orch_branch == branch else None
    return None


def base_of(batch: Batch | None, repo: str, repository: Repository) -> str | None:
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


def find_merged(workspace: Workspace, branch: str, batch: Batch | None) -> Merged | None:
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
        if has_work(repository, f"refs/heads/{base}", tip):
            into[repo] = base
        elif (upstream := repository.upstream(base)) and has_work(repository, upstream, tip):
            unpulled[repo] = upstream.removeprefix("refs/remotes/")
        else:
            return None
    names = sorted({*(unpulled or into).values()})
    return Merged(listed(names), tuple(unpulled)) if names else None
