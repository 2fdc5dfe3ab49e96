"""The commits of an orch branch that its base branch has lost by an amend, a rebase or a reset."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from taskplane.base_branch.merged_detection import base_of, batch_of
from taskplane.core.events import SyncRequested
from taskplane.core.state.batch import BatchState
from taskplane.git.command import git
from taskplane.git.repository import Repository
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import UserError
from taskplane.util.text import listed

Parents = Mapping[str, list[str]]


@dataclass(frozen=True)
class DroppedCommits:
    repository: Repository
    tip: str  # They are in its history.
    commits: frozenset[str]
    rewritten: Mapping[str, str]  # The branches that have lost them, by name, with their present tips.

    def clean_bases(self, *candidates: str) -> list[str]:
        """Those that hold none of the dropped commits. Raises if there is none."""
        clean = [
            each for each in candidates if self.commits <= parents_in(self.repository, self.tip, each).keys()
        ]
        if not clean:
            raise UserError(
                f"{listed(list(self.rewritten))} were rewritten in different ways",
                hint="bring them into line with each other, then run the command again",
                exit_code=1,
            )
        return clean


def base_tips(repository: Repository, branch: str | None) -> dict[str, str]:
    """Of a base branch and its upstream, by their full names."""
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
    """Of the branch `base`, by default the batch's. The journal and the reflog say where that has been."""
    origin = batch.start.origins.get(repo) if batch else None
    base = base or (origin and origin.base_branch) or base_of(batch, repo, repository)
    commits, rewritten = set[str](), {}
    for ref, now in base_tips(repository, base).items():
        if not (lacking := parents_in(repository, tip, now)):
            continue
        landings = trailer_values(repository, "Taskplane-Batch", tip, now)
        ids = {*landings.values()} - {batch and batch.id}
        batches = [each for each in (batch, *(batch_of(workspace, id) for id in ids)) if each]
        former = [commit for each in batches for commit in _journaled(repository, each, repo, ref, landings)]
        since = min(each.start.time for each in batches) if batch else 0
        former += _base_commits(repository, ref, tip, lacking, landings) & _logged(repository, ref, since)
        if former and (lost := lacking.keys() & _history(repository, former, now)):
            commits |= lost
            rewritten[_short(ref)] = now
    return DroppedCommits(repository, tip, frozenset(commits), rewritten)


def parents_in(repository: Repository, tip: str, *without: str) -> dict[str, list[str]]:
    """The commits that only `tip` has, each after its parents."""
    arguments = ("rev-list", "--parents", "--topo-order", "--reverse", tip, "--not", *without, "--")
    lines = git(repository.root, *arguments).stdout.splitlines()
    return {commit: parents for commit, *parents in map(str.split, lines)}


def trailer_values(repository: Repository, key: str, tip: str, without: str) -> dict[str, str]:
    """Of the commits that only `tip` has, those with this trailer, and its last value in each."""
    form = f"--format=%H %(trailers:key={key},valueonly,separator=%x20)"
    log = ("log", "--no-show-signature", "-F", f"--grep={key}: ", form, f"{without}..{tip}", "--")
    lines = git(repository.root, *log).stdout.splitlines()
    return {commit: values[-1] for commit, *values in map(str.split, lines) if values}


def reachable(parents: Parents, starts: Iterable[str]) -> set[str]:
    """The `starts` and their ancestors, as far as `parents` has them."""
    found, pending = set[str](), list(starts)
    while pending:
        if (commit := pending.pop()) in parents and commit not in found:
            found.add(commit)
            pending += parents[commit]
    return found


def _journaled(
    repository: Repository, batch: BatchState, repo: str, ref: str, landings: Mapping[str, str]
) -> Iterator[str]:
    """Where `ref` was when the batch began, and when it was synced."""
    if (origin := batch.start.origins.get(repo)) and ref in origin.base_tips:
        yield origin.base_tips[ref]
    own = [commit for commit, id in landings.items() if id == batch.id]
    for sync in (each.errand for each in batch.errands.values() if isinstance(each.errand, SyncRequested)):
        is_of_ref = _short(ref) in sync.ref.replace(",", " ").split()
        commit = is_of_ref and repo in sync.commits and repository.resolve(sync.commits[repo])
        # The operator may have merged the batch to try it, and undone that. Its work is still to come.
        if commit and not (own and repository.contains(commit, own[-1])):
            yield commit


def _logged(repository: Repository, ref: str, since: int) -> set[str]:
    """Where `ref` has been from that time on. What it lost earlier was brought in on purpose."""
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
    """Those of `lacking` that neither are nor hold a batch's work."""
    has_work = set(landings)
    for commit, parents in lacking.items():
        if not has_work.isdisjoint(parents):
            has_work.add(commit)
    syncs = trailer_values(repository, "Taskplane-Sync", tip, ref)
    without_lanes = {
        commit: parents[:1] if commit in landings and commit not in syncs else parents
        for commit, parents in lacking.items()
    }
    return reachable(without_lanes, [tip]) - has_work


def _history(repository: Repository, tips: Iterable[str], without: str) -> list[str]:
    """Git may have collected some of the `tips`."""
    listing = "".join(f"{each}\n" for each in (*tips, f"^{without}"))
    return git(repository.root, "rev-list", "--ignore-missing", "--stdin", stdin=listing).stdout.split()


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("refs/remotes/")
