"""All that a task's page shows.

Its files come from its lane while it works there, and else from git. Of a lane on a node, git has the
latest checkpoint.
"""

from contextlib import suppress
from copy import deepcopy

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResult
from taskplane.core.models.reviews import Verdict
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import ConsultationState, MergeItem, MergeProgress
from taskplane.dashboard.boards import Board, NotFound
from taskplane.dashboard.buttons import task_buttons
from taskplane.dashboard.documents import Json, document, outline
from taskplane.dashboard.excerpts import Excerpt, excerpt, file_excerpt
from taskplane.dashboard.patches import MOST_PATCH_BYTES, by_file
from taskplane.git.diffs import file_at, patch_between, patch_of_worktree
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.util.errors import UserError
from taskplane.util.redaction import learn_secrets
from taskplane.util.roots import shown_id

_MOST_ROUNDS = 4


class Dossier:
    """It copies what it needs of the board, so that git runs without the board's lock."""

    def __init__(self, board: Board, task_id: str) -> None:
        batch = board.run.batch
        if task_id not in batch.work_items:
            raise NotFound(f"batch {batch.id} has no such task")
        self._id, self._state, self._layout = task_id, deepcopy(batch.work_item(task_id)), board.run.layout
        self._origins = batch.start.origins
        self._tips = batch.bases | batch.tips
        self._home = self._layout.placement.repo
        everyone = board.status.everything
        self._status = next(task for task in everyone if task.task_id == task_id)
        self._folder = self._layout.placement.from_repo(self._status.task_folder)
        self._merge = self._state.merge if isinstance(self._state, MergeItem) else MergeProgress()
        self._buttons = task_buttons(batch, task_id, board.reach)
        self._in_lane = task_id in batch.lanes.values()
        self._node = self._state.last_attempt.node if self._in_lane else None
        is_checked = task_id in board.status.checking and batch.queue.baseline is not None
        self._under_check = batch.queue.next_to_check().commits if is_checked else {}

    def facts(self) -> Json:
        return self._status.model_dump() | {"buttons": self._buttons, "laneMs": self._state.lane_ms}

    def document(self, name: str) -> Json:
        return document(self._file(f"{self._folder}/{name}")) | {"checkpointFrom": self._node}

    def matter(self) -> Json:
        item = self._state
        return outline(item.consultation.matter) if isinstance(item, ConsultationState) else document(None)

    def answer(self) -> Json:
        answer = self._state.answer if isinstance(self._state, ConsultationState) else None
        if isinstance(answer, Verdict):
            return {"verdict": answer.model_dump()}
        return outline(answer.model_dump(by_alias=False)) if answer else document(None)

    def transcript(self) -> Json:
        return {"log": self._log(self._layout.transcript(self._id).name)}

    def reviews(self) -> Json:
        reviews = self._state.reviews if isinstance(self._state, TaskState) else []
        return {
            "reviews": [
                each.model_dump()
                | {"subject": each.subject, "outcome": each.outcome, "results": _named(each.results)}
                for each in reviews
            ]
        }

    def diff(self) -> Json:
        lane, patches = self._lane(), []
        landing = self._merge.stacked if self._state.stage == "succeeded" else None
        for repo in self._layout.placement.with_task_repo(self._state.subject.repos):
            try:
                patch = by_file(self._patch(repo, lane.get(repo), landing))
            except (UserError, OSError) as error:
                patches.append({"repo": shown_id(repo), "problem": str(error)})
            else:
                if patch.files or patch.is_cut:
                    patches.append({"repo": shown_id(repo), **patch.model_dump()})
        return {"patches": patches, "checkpointFrom": self._node}

    def checks(self) -> Json:
        latest = self._merge.checks[-_MOST_ROUNDS:]
        rounds = [self._round(each.time, each.commits, each.results) for each in latest]
        rounds += [self._round(None, self._under_check, ())] if self._under_check else []
        return {"rounds": rounds[::-1]}

    def _lane(self) -> dict[str, PrivateWorktree]:
        """The worktrees in which its worker is at work on this machine, if any."""
        attempt = self._state.last_attempt
        if (
            not (self._in_lane and attempt.lane and attempt.role == "worker" and attempt.has_begun)
            or self._node
        ):
            return {}
        found = {id: each for id, each in self._layout.lane_worktrees(attempt.lane).items() if each.exists()}
        learn_secrets(each.path / path for each in found.values() for path in each.supplied.copied_files())
        return found

    def _work(self, repo: str) -> str | None:
        pin = self._layout.names.pin(self._id, self._state.last_attempt.number)
        checkpoint = self._node and self._layout.repositories[repo].resolve(pin)
        return checkpoint or (self._state.work.get(repo) if isinstance(self._state, MergeItem) else None)

    def _file(self, path: str) -> Excerpt | None:
        if (worktree := self._lane().get(self._home)) and (found := file_excerpt(worktree.path, path)):
            return found
        state, origin = self._state, self._origins[self._home]
        revision = state.handoff.revision if isinstance(state, TaskState) else None
        revised = revision.tree if revision and state.stage == "pending" else None
        # Git may have collected the batch's commits since its integration.
        integrated = f"refs/heads/{origin.base_branch}" if origin.base_branch else "HEAD"
        for tree in filter(None, [revised, self._work(self._home), self._tips[self._home], integrated]):
            if (content := file_at(self._layout.repositories[self._home], tree, path)) is not None:
                return excerpt(content)
        return None

    def _patch(
        self, repo: str, lane: PrivateWorktree | None, landing: tuple[e.Commits, e.Commits] | None
    ) -> bytes:
        without, most = self._folder if repo == self._home else None, MOST_PATCH_BYTES + 1
        if lane:
            with suppress(UserError, OSError):  # The lane is just being reset.
                return patch_of_worktree(lane, self._tips[repo], without, most)
        old, new = (landing[0], landing[1].get(repo)) if landing else (self._tips, self._work(repo))
        return patch_between(self._layout.repositories[repo], old[repo], new, without, most) if new else b""

    def _round(self, time: int | None, commits: e.Commits, results: tuple[CheckResult, ...]) -> Json:
        repos = dict.fromkeys(each.repo for each in results) or commits
        logs = (self._log(f"checks.{commits[repo][:12]}.log") for repo in repos)
        return {"time": time, "results": _named(results), "logs": list(filter(None, logs))}

    def _log(self, name: str) -> Json | None:
        found = file_excerpt(self._layout.folder, f"{self._layout.logs.name}/{name}", end=True)
        return found.model_dump() if found else None


def _named(results: tuple[CheckResult, ...]) -> list[Json]:
    return [each.model_dump() | {"name": each.name} for each in results]
