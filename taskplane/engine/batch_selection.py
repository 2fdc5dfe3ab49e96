"""What the next batch runs, and on which waiting branches it builds. No ref moves here."""

import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from taskplane.base_branch.dropped_commits import find_dropped
from taskplane.base_branch.merge_preview import preview_merge
from taskplane.base_branch.merged_detection import batch_id_of, find_batch, is_work_merged
from taskplane.base_branch.rebase import plan_rebase
from taskplane.core.events import Commits, RepoOrigin
from taskplane.core.request_validation import check_none_rejected
from taskplane.delivery.waiting_work import (
    WaitingTaskIds,
    WaitingWork,
    find_waiting,
    waiting_by_folder,
    waiting_ids_by_branch,
)
from taskplane.git.repository import Repository
from taskplane.merge_queue.staging import find_origins, locate
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.backlog.selection import Backlog, load_backlog
from taskplane.tasks.ids import leading_id
from taskplane.tasks.task import Task, natural_key
from taskplane.util.errors import Problem, UserError
from taskplane.util.roots import in_repo, shown_id
from taskplane.util.text import listed, merge_by_hand


@dataclass(frozen=True)
class BatchSelection:
    backlog: Backlog
    tasks: list[Task]
    warnings: list[Problem]
    left_out: WaitingTaskIds  # The targets name them.
    needed: WaitingTaskIds  # The tasks depend on them.

    @property
    def lines(self) -> list[str]:
        return [*(each.message_for(ids) for each, ids in self.left_out.items()), *building_lines(self.needed)]


def building_lines(needed: WaitingTaskIds) -> list[str]:
    return [
        f"The batch builds on {each.branch}, as it needs {listed(ids)}."
        for each, ids in needed.items()
        if not each.merged
    ]


def find_outset(
    workspace: Workspace,
    config: Config,
    targets: Sequence[str],
    base: str | None = None,
    cwd: Path | None = None,
) -> BatchSelection:
    """Relative targets start at `cwd`, by default the working directory."""
    starts = base_commits(find_origins(workspace, base)) if base else None
    waiting = find_waiting(workspace, starts)
    homes = waiting_by_folder(waiting)
    backlog = load_backlog(workspace, config, landed=homes)
    done = done_in(workspace, starts[workspace.tasks_repo], backlog.tasks) if starts else []
    # A project's tasks may have their folders on its branch alone.
    known = {packet.id.upper() for packet in backlog.task_folders if packet.id}
    done += (id for id in ids_of(homes) if id.upper() not in known)
    selection = backlog.select(targets, cwd or Path.cwd(), also_done=done)
    needed = needed_by(workspace, selection.tasks, backlog, waiting)
    return BatchSelection(
        backlog, selection.tasks, selection.warnings, waiting_ids_by_branch(waiting, selection.landed), needed
    )


def base_commits(origins: Mapping[str, RepoOrigin]) -> Commits:
    return {repo: origin.base_commit for repo, origin in origins.items()}


def done_in(workspace: Workspace, commit: str, tasks: Iterable[Task]) -> list[str]:
    """The tasks that are finished in that commit, whatever the checkout says."""
    repository, placement = locate(workspace)
    folders = done_folders(repository, commit)
    return [task.id for task in tasks if placement.folder_of(task) in folders]


def ids_of(folders: Iterable[str]) -> set[str]:
    return set(filter(None, (leading_id(posixpath.basename(folder)) for folder in folders)))


def needed_by(
    workspace: Workspace,
    tasks: Sequence[Task],
    backlog: Backlog,
    waiting: Sequence[WaitingWork],
    also: Collection[str] = (),
) -> WaitingTaskIds:
    """The branches with the tasks on which these depend, directly or not, and with the folders in `also`."""
    if not waiting:
        return {}
    upstream, homes = _upstream(tasks, backlog, ids_of(also)), waiting_by_folder(waiting)
    # Where tasks share an ID, a folder that is only on a branch is the last that it can mean.
    meant = {id.upper(): folder for folder in homes for id in ids_of([folder])}
    meant |= {
        packet.id.upper(): packet.path for packet in (*backlog.task_folders, *backlog.landed) if packet.id
    }
    meant |= {id.upper(): folder for folder in also for id in ids_of([folder])}
    needed = {}
    for each in waiting:
        ids = {id for key, id in upstream.items() if homes.get(meant.get(key, "")) is each}
        # Code that is merged is the base's concern; if only a pull is missing, that is said.
        if not (each.merged and each.merged.is_pulled):
            ids |= {id for id in each.ids_with_code_elsewhere if id.upper() in upstream}
        if ids:
            needed[each] = sorted(ids, key=natural_key)
    return {each: ids for each, ids in needed.items() if not _comes_along(workspace, each, needed)}


def _upstream(tasks: Sequence[Task], backlog: Backlog, also: Iterable[str]) -> dict[str, str]:
    """The IDs of what these tasks build on, by their upper case."""
    dependencies = {task.id.upper(): task.dependencies for task in backlog.tasks}
    own, found = {task.id.upper() for task in tasks}, dict[str, str]()
    stack = [*also, *(id for task in tasks for id in task.dependencies)]
    while stack:
        if (key := (id := stack.pop()).upper()) not in found and key not in own:
            found[key] = id
            stack += dependencies.get(key, ())
    return found


def _comes_along(workspace: Workspace, waiting: WaitingWork, needed: Iterable[WaitingWork]) -> bool:
    """A merged branch needs no pull if a branch that was built on it is needed anyway."""
    repository, ref = locate(workspace)[0], f"refs/heads/{waiting.branch}"
    if not (waiting.merged and repository.resolve(ref)):
        return False
    later = repository.refs("refs/heads/orch/", containing=ref)
    return any(f"refs/heads/{each.branch}" in later for each in needed if not each.merged)


def origins_with(
    workspace: Workspace, config: Config, base: str | None, needed: WaitingTaskIds, again: str, *, sign: bool
) -> dict[str, RepoOrigin]:
    """`base` with the needed branches merged in. `again` is the command that starts the batch."""
    for each, ids in needed.items():
        if each.merged:
            raise UserError(
                f"the batch needs {listed(ids)}, and {each.branch} is {each.merged}",
                hint=f"run {each.next_step}, then `taskplane {again}`",
            )
        if earlier := find_batch(workspace, batch_id_of(each.branch)):
            check_none_rejected(earlier)
    origins = find_origins(workspace, base)
    for repo, origin in origins.items():
        joiner = _Joiner(workspace, repo, config, again, sign)
        commit = joiner.join(origin.base_commit, base or "your branch", needed)
        origins[repo] = origin.model_copy(update={"base_commit": commit, "staged_commit": commit})
    return origins


@dataclass(frozen=True)
class _Joiner:
    workspace: Workspace
    repo: str
    config: Config
    again: str
    sign: bool

    @property
    def _repository(self) -> Repository:
        return Repository(self.workspace.repositories()[self.repo])

    def join(self, start: str, start_name: str, needed: WaitingTaskIds) -> str:
        """The newest first: it may hold the others, and has the latest copy of a task folder."""
        repository, line, joined = self._repository, start, list[str]()
        for branch in (each.branch for each in reversed(needed)):
            tip = repository.branch_tip(branch)
            if not tip or is_work_merged(self.workspace, self.repo, repository, line, tip):
                continue
            tip = self._without_dropped(branch, tip, line)
            if repository.contains(tip, line):
                line = tip
            elif (merged := preview_merge(repository, line, tip, self.config)).conflicts:
                raise self._conflict(branch, merged.conflicts, start, start_name, joined, line)
            else:
                line = repository.commit_tree(merged.tree, [line, tip], f"Merge {branch}\n", sign=self.sign)
            joined.append(branch)
        return line

    def _without_dropped(self, branch: str, tip: str, line: str) -> str:
        """The branch's tip; or, if its base was rewritten, a copy of its work on top of `line`."""
        repository, batch = self._repository, find_batch(self.workspace, batch_id_of(branch))
        dropped = find_dropped(self.workspace, self.repo, repository, tip, None, batch)
        if not (rebase := plan_rebase(dropped, line)):
            return tip
        if not (merged := preview_merge(repository, rebase.bridge, tip, self.config)).conflicts:
            return rebase.copy(merged.tree, self.config, sign=self.sign)
        root = str(repository.root) if shown_id(self.repo) else ""
        commands = merge_by_hand("../resolve", branch, rebase.bridge[:12], self.again, root)
        raise UserError(
            f"the batch needs {branch}{in_repo(self.repo)}, which conflicts with its rewritten base in "
            f"{listed(merged.conflicts)}; nothing was started",
            hint=f"merge and mend it by hand:\n{commands}",
        )

    def _conflict(
        self, branch: str, files: Sequence[str], start: str, start_name: str, joined: Sequence[str], line: str
    ) -> UserError:
        """Between two branches it is settled on the later, so that the earlier can still go alone."""
        repository = self._repository
        rival, where, other = listed([start_name, *joined]), branch, line[:12]
        for name, commit in ((start_name, start), *((each, f"refs/heads/{each}") for each in joined)):
            if preview_merge(repository, commit, f"refs/heads/{branch}", self.config).conflicts:
                rival, where, other = (name, branch, start[:12]) if commit == start else (name, name, branch)
                break
        root = str(repository.root) if shown_id(self.repo) else ""
        return UserError(
            f"the batch needs {branch}{in_repo(self.repo)}, which conflicts with {rival} in {listed(files)}; "
            "nothing was started",
            hint=f"merge and mend it by hand:\n{merge_by_hand('../resolve', where, other, self.again, root)}",
        )
