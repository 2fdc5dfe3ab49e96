"""Choosing the next batch's tasks, and the unintegrated branches that it builds on. No ref moves here."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from taskplane.base_branch.dropped_commits import find_dropped
from taskplane.base_branch.merge_preview import preview_merge
from taskplane.base_branch.merged_detection import batch_id_of, find_batch, is_work_merged
from taskplane.base_branch.rebase import plan_rebase
from taskplane.core.events import Commits, RepoOrigin
from taskplane.core.request_validation import check_no_open_feedback
from taskplane.delivery import waiting_work
from taskplane.delivery.waiting_work import WaitingTaskIds, WaitingWork
from taskplane.git.repository import Repository
from taskplane.merge_queue.staging import find_origins, locate_tasks_repo
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.backlog.selection import Backlog, load_backlog
from taskplane.tasks.ids import folder_ids
from taskplane.tasks.task import Task, natural_key
from taskplane.util.errors import Problem, UserError
from taskplane.util.roots import in_repo, shown_id
from taskplane.util.text import listed, merge_by_hand


@dataclass(frozen=True)
class BatchSelection:
    backlog: Backlog
    tasks: list[Task]
    warnings: list[Problem]
    left_out: WaitingTaskIds  # The targets name these tasks, but they have landed on a waiting branch.
    needed: WaitingTaskIds  # The selected tasks depend on these.

    @property
    def lines(self) -> list[str]:
        return [
            *(work.message_for(ids) for work, ids in self.left_out.items()),
            *describe_needed_branches(self.needed),
        ]


def describe_needed_branches(needed: WaitingTaskIds) -> list[str]:
    return [
        f"The batch builds on {work.branch}, as it needs {listed(ids)}."
        for work, ids in needed.items()
        if not work.merged
    ]


def select_batch(
    workspace: Workspace,
    config: Config,
    targets: Sequence[str],
    base: str | None = None,
    cwd: Path | None = None,
) -> BatchSelection:
    """Select the pending tasks that the targets name. Relative targets start at `cwd`."""
    starts = base_commits(find_origins(workspace, base)) if base else None
    waiting = waiting_work.find_waiting(workspace, starts)
    by_folder = waiting_work.waiting_by_folder(waiting)
    backlog = load_backlog(workspace, config, landed=by_folder)
    done = done_task_ids(workspace, starts[workspace.tasks_repo], backlog.tasks) if starts else []
    # A project's tasks may have their folders on its branch alone.
    known = {folder.id.upper() for folder in backlog.task_folders if folder.id}
    done += (id for id in folder_ids(by_folder) if id.upper() not in known)
    selection = backlog.select(targets, cwd or Path.cwd(), also_done=done)
    needed = find_needed_branches(workspace, selection.tasks, backlog, waiting)
    left_out = waiting_work.waiting_ids_by_branch(waiting, selection.landed)
    return BatchSelection(backlog, selection.tasks, selection.warnings, left_out, needed)


def base_commits(origins: Mapping[str, RepoOrigin]) -> Commits:
    return {repo: origin.base_commit for repo, origin in origins.items()}


def done_task_ids(workspace: Workspace, commit: str, tasks: Iterable[Task]) -> list[str]:
    """Return the IDs of the tasks that are finished in the commit, whatever the checkout says."""
    repository, layout = locate_tasks_repo(workspace)
    folders = done_folders(repository, commit)
    return [task.id for task in tasks if layout.folder_of(task) in folders]


def find_needed_branches(
    workspace: Workspace,
    tasks: Sequence[Task],
    backlog: Backlog,
    waiting: Sequence[WaitingWork],
    also: Collection[str] = (),
) -> WaitingTaskIds:
    """Find the waiting branches that hold the tasks' transitive dependencies, or the folders in `also`."""
    if not waiting:
        return {}
    upstream, by_folder = _upstream(tasks, backlog, folder_ids(also)), waiting_work.waiting_by_folder(waiting)
    # Where tasks share an ID, a folder that is only on a branch has the lowest priority.
    folder_of = {id.upper(): folder for folder in by_folder for id in folder_ids([folder])}
    folder_of |= {item.id.upper(): item.path for item in (*backlog.task_folders, *backlog.landed) if item.id}
    folder_of |= {id.upper(): folder for folder in also for id in folder_ids([folder])}
    needed = {}
    for work in waiting:
        ids = {id for key, id in upstream.items() if by_folder.get(folder_of.get(key, "")) is work}
        # Merged code comes with the base, unless it is yet to be pulled, which is reported.
        if not (work.merged and work.merged.is_pulled):
            ids |= {id for id in work.ids_with_code_elsewhere if id.upper() in upstream}
        if ids:
            needed[work] = sorted(ids, key=natural_key)
    return {work: ids for work, ids in needed.items() if not _is_included(workspace, work, needed)}


def _upstream(tasks: Sequence[Task], backlog: Backlog, also: Iterable[str]) -> dict[str, str]:
    """Return the IDs of the tasks' transitive dependencies, keyed by their upper case."""
    dependencies = {task.id.upper(): task.dependencies for task in backlog.tasks}
    own, found = {task.id.upper() for task in tasks}, dict[str, str]()
    stack = [*also, *(id for task in tasks for id in task.dependencies)]
    while stack:
        if (key := (id := stack.pop()).upper()) not in found and key not in own:
            found[key] = id
            stack += dependencies.get(key, ())
    return found


def _is_included(workspace: Workspace, waiting: WaitingWork, needed: Iterable[WaitingWork]) -> bool:
    """A merged branch needs no pull if a branch that was built on it is needed anyway."""
    repository, ref = locate_tasks_repo(workspace)[0], f"refs/heads/{waiting.branch}"
    if not (waiting.merged and repository.resolve(ref)):
        return False
    later = repository.refs("refs/heads/orch/", containing=ref)
    return any(f"refs/heads/{work.branch}" in later for work in needed if not work.merged)


def build_origins(
    workspace: Workspace,
    config: Config,
    base: str | None,
    needed: WaitingTaskIds,
    command: str,
    *,
    sign: bool,
) -> dict[str, RepoOrigin]:
    """Merge the needed branches into `base`. Hints name `command` as the way to start the batch."""
    for work, ids in needed.items():
        if work.merged:
            raise UserError(
                f"the batch needs {listed(ids)}, and {work.branch} is {work.merged}",
                hint=f"run {work.next_step}, then `taskplane {command}`",
            )
        if earlier := find_batch(workspace, batch_id_of(work.branch)):
            check_no_open_feedback(earlier)
    origins = find_origins(workspace, base)
    for repo, origin in origins.items():
        repository = Repository(workspace.repositories()[repo])
        builder = _BaseBuilder(workspace, repo, repository, config, command, sign)
        commit = builder.merge_in(origin.base_commit, base or "your branch", needed)
        origins[repo] = origin.model_copy(update={"base_commit": commit, "staged_commit": commit})
    return origins


@dataclass(frozen=True)
class _BaseBuilder:
    workspace: Workspace
    repo: str
    repository: Repository
    config: Config
    command: str
    sign: bool

    def merge_in(self, start: str, start_name: str, needed: WaitingTaskIds) -> str:
        """Merge the newest branch first: it may hold the others, and has the latest task folders."""
        repository, head, joined = self.repository, start, list[str]()
        for branch in (work.branch for work in reversed(needed)):
            tip = repository.branch_tip(branch)
            if not tip or is_work_merged(self.workspace, self.repo, repository, head, tip):
                continue
            tip = self._without_dropped(branch, tip, head)
            if repository.contains(tip, head):
                head = tip
            elif (merged := preview_merge(repository, head, tip, self.config)).conflicts:
                raise self._conflict(branch, merged.conflicts, start, start_name, joined, head)
            else:
                head = repository.commit_tree(merged.tree, [head, tip], f"Merge {branch}\n", sign=self.sign)
            joined.append(branch)
        return head

    def _without_dropped(self, branch: str, tip: str, head: str) -> str:
        """Return the branch's tip or, if its base was rewritten, a copy of its work on top of `head`."""
        repository, batch = self.repository, find_batch(self.workspace, batch_id_of(branch))
        dropped = find_dropped(self.workspace, self.repo, repository, tip, None, batch)
        if not (rebase := plan_rebase(dropped, head)):
            return tip
        if not (merged := preview_merge(repository, rebase.bridge, tip, self.config)).conflicts:
            return rebase.copy(merged.tree, self.config, sign=self.sign)
        raise self._error(branch, "its rewritten base", merged.conflicts, branch, rebase.bridge[:12])

    def _conflict(
        self, branch: str, files: Sequence[str], start: str, start_name: str, joined: Sequence[str], head: str
    ) -> UserError:
        """Two branches' conflict is resolved on the later one, so the earlier can still go alone."""
        for name, commit in ((start_name, start), *((name, f"refs/heads/{name}") for name in joined)):
            if preview_merge(self.repository, commit, f"refs/heads/{branch}", self.config).conflicts:
                if commit == start:
                    return self._error(branch, name, files, branch, start[:12])
                return self._error(branch, name, files, name, branch)
        return self._error(branch, listed([start_name, *joined]), files, branch, head[:12])

    def _error(self, branch: str, culprit: str, files: Sequence[str], where: str, other: str) -> UserError:
        root = str(self.repository.root) if shown_id(self.repo) else ""
        commands = merge_by_hand("../resolve", where, other, self.command, root)
        return UserError(
            f"the batch needs {branch}{in_repo(self.repo)}, which conflicts with {culprit} in "
            f"{listed(files)}; nothing was started",
            hint=f"merge and fix it by hand:\n{commands}",
        )
