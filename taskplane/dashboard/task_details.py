"""Everything that a task's page shows.

Files come from the task's lane while its worker runs, and otherwise from git. For a lane on a cluster node,
git has the latest checkpoint.
"""

from contextlib import suppress
from copy import deepcopy

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResult
from taskplane.core.models.reviews import Review, Verdict
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import ConsultationState, MergeItem, MergeProgress
from taskplane.dashboard.batch_cache import CachedBatch, NotFound
from taskplane.dashboard.buttons import task_buttons
from taskplane.dashboard.documents import Json, document, outline_document
from taskplane.dashboard.previews import MAX_PATCH_BYTES, Preview, file_preview, preview, split_patch
from taskplane.git.diffs import file_at, patch_between, patch_of_worktree
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.util.errors import UserError
from taskplane.util.redaction import learn_secrets
from taskplane.util.roots import shown_id
from taskplane.views.task_change import folded_merges

_MAX_ROUNDS = 4


class TaskDetails:
    """Copies what it needs from the cached batch, so that git runs without the cache's lock."""

    def __init__(self, cached: CachedBatch, task_id: str) -> None:
        batch = cached.run.batch
        if task_id not in batch.work_items:
            raise NotFound(f"batch {batch.id} has no such task")
        self._id, self._state, self._paths = task_id, deepcopy(batch.work_item(task_id)), cached.run.paths
        self._origins = batch.start.origins
        self._tips = batch.bases | batch.tips
        self._home = self._paths.repo_layout.repo
        self._status = next(task for task in cached.status.all_items if task.task_id == task_id)
        self._folder = self._paths.repo_layout.from_repo(self._status.task_folder)
        self._merge = self._state.merge if isinstance(self._state, MergeItem) else MergeProgress()
        self._buttons = task_buttons(batch, task_id, cached.reach)
        self._in_lane = task_id in batch.lanes.values()
        self._node = self._state.last_attempt.node if self._in_lane else None
        is_checked = task_id in cached.status.checking and batch.queue.baseline is not None
        self._under_check = batch.queue.next_to_check().commits if is_checked else {}

    def facts(self) -> Json:
        return self._status.model_dump() | {"buttons": self._buttons, "laneMs": self._state.lane_ms}

    def document(self, name: str) -> Json:
        return document(self._file(f"{self._folder}/{name}")) | {"checkpointFrom": self._node}

    def matter(self) -> Json:
        item = self._state
        return (
            outline_document(item.consultation.matter)
            if isinstance(item, ConsultationState)
            else document(None)
        )

    def answer(self) -> Json:
        answer = self._state.answer if isinstance(self._state, ConsultationState) else None
        if isinstance(answer, Verdict):
            return {"verdict": answer.model_dump()}
        return outline_document(answer.model_dump(by_alias=False)) if answer else document(None)

    def transcript(self) -> Json:
        return {"log": self._log(self._paths.transcript(self._id).name)}

    def reviews(self) -> Json:
        reviews = self._state.reviews if isinstance(self._state, TaskState) else []
        return {"reviews": list(map(_review, reviews))}

    def diff(self) -> Json:
        lane, patches = self._lane(), []
        for repo in self._paths.repo_layout.with_task_repo(self._state.subject.repos):
            try:
                patch = split_patch(self._patch(repo, lane.get(repo)))
            except (UserError, OSError) as error:
                patches.append({"repo": shown_id(repo), "problem": str(error)})
            else:
                if patch.files or patch.is_cut:
                    patches.append({"repo": shown_id(repo), **patch.model_dump()})
        return {"patches": patches, "checkpointFrom": self._node}

    def checks(self) -> Json:
        latest = self._merge.checks[-_MAX_ROUNDS:]
        rounds = [self._round(check.time, check.commits, check.results) for check in latest]
        if self._under_check:
            rounds.append(self._round(None, self._under_check, ()))
        return {"rounds": rounds[::-1]}

    def _lane(self) -> dict[str, PrivateWorktree]:
        """Return the worktrees in which the task's worker is running on this machine, if any."""
        attempt = self._state.last_attempt
        is_working = self._in_lane and attempt.role == "worker" and attempt.has_begun
        if self._node or not (is_working and attempt.lane):
            return {}
        found = {id: tree for id, tree in self._paths.lane_worktrees(attempt.lane).items() if tree.exists()}
        learn_secrets(tree.path / path for tree in found.values() for path in tree.supplied.copied_files())
        return found

    def _work(self, repo: str) -> str | None:
        pin = self._paths.names.pin(self._id, self._state.last_attempt.number)
        checkpoint = self._node and self._paths.repositories[repo].resolve(pin)
        return checkpoint or (self._state.work.get(repo) if isinstance(self._state, MergeItem) else None)

    def _file(self, path: str) -> Preview | None:
        if (worktree := self._lane().get(self._home)) and (found := file_preview(worktree.path, path)):
            return found
        state, origin = self._state, self._origins[self._home]
        revision = state.handoff.revision if isinstance(state, TaskState) else None
        revised = revision.tree if revision and state.stage == "pending" else None
        # Git may have collected the batch's commits since its integration.
        integrated = f"refs/heads/{origin.base_branch}" if origin.base_branch else "HEAD"
        for tree in filter(None, [revised, self._work(self._home), self._tips[self._home], integrated]):
            if (content := file_at(self._paths.repositories[self._home], tree, path)) is not None:
                return preview(content)
        return None

    def _patch(self, repo: str, lane: PrivateWorktree | None) -> bytes:
        without, most = self._folder if repo == self._home else None, MAX_PATCH_BYTES + 1
        if lane:
            with suppress(UserError, OSError):  # The lane may be in the middle of a reset.
                return patch_of_worktree(lane, self._tips[repo], without, most)
        repository, state = self._paths.repositories[repo], self._state
        landings = state.landed_merges if isinstance(state, TaskState) else [self._merge.landed]
        if state.stage == "succeeded" and any(landings):
            pairs = folded_merges(repository, [merges[repo] for merges in landings if repo in merges])
        else:
            pairs = [(self._tips[repo], work)] if (work := self._work(repo)) else []
        return b"".join(patch_between(repository, old, new, without, most) for old, new in pairs)[:most]

    def _round(self, time: int | None, commits: e.Commits, results: tuple[CheckResult, ...]) -> Json:
        repos = dict.fromkeys(result.repo for result in results) or commits
        logs = (self._log(f"checks.{commits[repo][:12]}.log") for repo in repos)
        return {"time": time, "results": _with_names(results), "logs": list(filter(None, logs))}

    def _log(self, name: str) -> Json | None:
        found = file_preview(self._paths.folder, f"{self._paths.logs.name}/{name}", end=True)
        return found.model_dump() if found else None


def _review(review: Review) -> Json:
    derived = {"subject": review.subject, "outcome": review.outcome, "results": _with_names(review.results)}
    return review.model_dump() | derived


def _with_names(results: tuple[CheckResult, ...]) -> list[Json]:
    return [result.model_dump() | {"name": result.name} for result in results]
