"""The commits of an orch branch that its base branch has lost by an amend, a rebase or a reset."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import networkx as nx

from taskplane.base_branch.merged_detection import base_branch_of, find_batch
from taskplane.core.events import SyncRequested
from taskplane.core.ref_names import BATCH_TRAILER, SYNC_TRAILER
from taskplane.core.state.batch import BatchState
from taskplane.git.command import git
from taskplane.git.repository import Repository
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.text import listed

Parents = Mapping[str, list[str]]


@dataclass(frozen=True)
class DroppedCommits:
    repository: Repository
    tip: str  # The commit that has the dropped commits in its history.
    commits: frozenset[str]
    rewritten: Mapping[str, str]  # The branches that have lost them, by name, with their present tips.

    def clean_bases(self, *candidates: str) -> list[str]:
        """Return the candidates that have none of the dropped commits. Raise if no candidate is left."""
        repository, tip = self.repository, self.tip
        clean = [base for base in candidates if self.commits <= parents_in(repository, tip, base).keys()]
        if not clean:
            message = f"{listed(list(self.rewritten))} were rewritten in different ways"
            hint = "bring them into line with each other, then run the command again"
            raise UserError(message, hint=hint, exit_code=1)
        return clean


def base_tips(repository: Repository, branch: str | None) -> dict[str, str]:
    """Return the tips of a base branch and its upstream, by their full ref names."""
    refs = (f"refs/heads/{branch}", repository.upstream(branch)) if branch else ()
    return {ref: tip for ref in refs if ref and (tip := repository.resolve(ref))}


def find_dropped(
    workspace: Workspace,
    repo: str,
    repository: Repository,
    tip: str,
    base: str | None,
    batch: BatchState | None,
) -> DroppedCommits:
    """Find what `base` (by default the batch's) has lost of `tip`, using the journal and the reflog."""
    origin = batch.start.origins.get(repo) if batch else None
    base = base or (origin.base_branch if origin else None) or base_branch_of(batch, repo, repository)
    commits, rewritten = set[str](), {}
    for ref, now in base_tips(repository, base).items():
        if not (lacking := parents_in(repository, tip, now)):
            continue
        landings = trailer_values(repository, BATCH_TRAILER, tip, now)
        other_ids = {*landings.values()} - {batch.id if batch else None}
        batches = list(filter(None, (batch, *(find_batch(workspace, id) for id in other_ids))))
        since = min(state.start.time for state in batches) if batch else 0
        former = _base_commits(repository, ref, tip, lacking, landings) & _reflog(repository, ref, since)
        for state in batches:
            former.update(_tips_in_journal(repository, state, repo, ref, landings))
        if former and (lost := lacking.keys() & _history(repository, former, now)):
            commits |= lost
            rewritten[_short_name(ref)] = now
    return DroppedCommits(repository, tip, frozenset(commits), rewritten)


def parents_in(repository: Repository, tip: str, *without: str) -> dict[str, list[str]]:
    """Map the commits that only `tip` has to their parents. Each commit comes after its parents."""
    arguments = ("rev-list", "--parents", "--topo-order", "--reverse", tip, "--not", *without, "--")
    lines = git(repository.root, *arguments).stdout.splitlines()
    return {commit: parents for commit, *parents in map(str.split, lines)}


def trailer_values(repository: Repository, key: str, tip: str, without: str) -> dict[str, str]:
    """Map each commit in `without..tip` that has the trailer `key` to the trailer's last value."""
    log_format = f"--format=%H %(trailers:key={key},valueonly,separator=%x20)"
    log = ("log", "--no-show-signature", "-F", f"--grep={key}: ", log_format, f"{without}..{tip}", "--")
    lines = git(repository.root, *log).stdout.splitlines()
    return {commit: values[-1] for commit, *values in map(str.split, lines) if values}


def reachable(parents: Parents, starts: Iterable[str]) -> set[str]:
    """Return the `starts` and their ancestors, limited to the commits that are keys of `parents`."""
    graph: nx.DiGraph[str] = nx.DiGraph(dict(parents))
    layers = nx.bfs_layers(graph, [commit for commit in starts if commit in parents])
    return {commit for layer in layers for commit in layer if commit in parents}


def _tips_in_journal(
    repository: Repository, batch: BatchState, repo: str, ref: str, landings: Mapping[str, str]
) -> Iterator[str]:
    """Yield the commits that `ref` was at when the batch began, and when it was synced."""
    if (origin := batch.start.origins.get(repo)) and ref in origin.base_tips:
        yield origin.base_tips[ref]
    own = [commit for commit, id in landings.items() if id == batch.id]
    for job in batch.operator_merges.values():
        if not (isinstance(sync := job.request, SyncRequested) and repo in sync.commits):
            continue
        # The journal has the synced refs only as one string, such as "main, develop".
        is_of_ref = _short_name(ref) in sync.ref.replace(",", " ").split()
        commit = repository.resolve(sync.commits[repo]) if is_of_ref else None
        # The operator may have merged the batch to try it, and undone that. Its work is still to come.
        if commit and not (own and repository.contains(commit, own[-1])):
            yield commit


def _reflog(repository: Repository, ref: str, since: int) -> set[str]:
    """Return the tips of `ref` from `since` on. Commits that it lost earlier were brought in on purpose."""
    log = ("log", "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd", ref, "--")
    found = set()
    for commit, selector in map(str.split, git(repository.root, *log, accept=(0, 128)).stdout.splitlines()):
        found.add(commit)
        if int(selector.rpartition("{")[2].removesuffix("}")) < since // 1000:
            break
    return found


def _base_commits(
    repository: Repository, ref: str, tip: str, lacking: Parents, landings: Collection[str]
) -> set[str]:
    """Return the commits of `lacking` that neither are nor contain a batch's work."""
    has_work = set(landings)
    for commit, parents in lacking.items():
        if not has_work.isdisjoint(parents):
            has_work.add(commit)
    syncs = trailer_values(repository, SYNC_TRAILER, tip, ref)
    without_lanes = {
        commit: parents[:1] if commit in landings and commit not in syncs else parents
        for commit, parents in lacking.items()
    }
    return reachable(without_lanes, [tip]) - has_work


def _history(repository: Repository, tips: Iterable[str], without: str) -> list[str]:
    """List the commits that only `tips` have. Git may have garbage-collected some of the tips."""
    listing = "".join(f"{revision}\n" for revision in (*tips, f"^{without}"))
    return git(repository.root, "rev-list", "--ignore-missing", "--stdin", stdin=listing).stdout.split()


def _short_name(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("refs/remotes/")
