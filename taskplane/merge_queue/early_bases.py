"""The commits on which a task starts early, and moving its work off them if their content is dropped."""

from collections.abc import Mapping, Sequence

from taskplane.core.events import Commits, EarlyBase
from taskplane.git.commits import rescue_message
from taskplane.git.merge import merge_trees, merge_with_base
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.worktrees.run_paths import RunPaths


class EarlyBases:
    """No message here names a task or has a trailer, so that nothing takes these commits for a landing."""

    def __init__(self, paths: RunPaths, config: Config) -> None:
        self._repositories, self._names = paths.repositories, paths.names
        self._union_files, self._sign = config.orchestrator.merge.union_files, config.may_sign

    def merge(self, task_id: str, onto: Commits, works: Mapping[str, Commits]) -> EarlyBase:
        try:
            commits = {repo: self._merge_in(repo, task_id, tip, works) for repo, tip in onto.items()}
        except UserError:
            commits = {}  # The task waits until they have landed. The merge queue reports what is wrong.
        return EarlyBase(onto=onto, works=dict(works), commits=commits)

    def _merge_in(self, repo: str, task_id: str, top: str, works: Mapping[str, Commits]) -> str:
        repository = self._repositories[repo]
        for work in (each[repo] for each in reversed(list(works.values())) if repo in each):
            if (base := repository.merge_base(top, work)) == top:
                top = work
            elif base != work:
                merged = merge_trees(repository.root, top, work, self._union_files)
                if merged.conflicts:
                    raise UserError("the prerequisites conflict")
                top = repository.commit_tree(
                    merged.tree, [top, work], "Take in finished work\n", sign=self._sign
                )
                repository.set_own_refs({self._names.pin(task_id, f"base-{top[:12]}"): top})
        return top

    def move_work(
        self, task_id: str, work: Commits, bases: Sequence[EarlyBase], onto: Commits, *, is_finished: bool
    ) -> Commits | None:
        """Return work that can be merged into `onto`, or None if the task's own changes conflict with that.

        A prerequisite that was skipped or redone has left commits in the work that must not land. Then only
        the task's own changes are kept, in a new commit. Otherwise the work is returned as it is.
        """
        moved = dict(work)
        for repo, commit in work.items():
            repository = self._repositories[repo]
            base = next(
                (each for each in reversed(bases) if repository.contains(commit, each.commits[repo])), None
            )
            included = [each[repo] for each in base.works.values() if repo in each] if base else []
            if not base or all(repository.contains(onto[repo], each) for each in included):
                continue
            merged = merge_with_base(repository, base.commits[repo], onto[repo], commit, self._union_files)
            if merged.conflicts:
                return None
            # As a rescue commit, unfinished work is inspected and committed again.
            subject = "Move the work onto its prerequisites as they are now"
            message, sign = (f"{subject}\n", self._sign) if is_finished else (rescue_message(subject), False)
            moved[repo] = repository.commit_tree(merged.tree, [onto[repo]], message, sign=sign)
            repository.set_own_refs({self._names.pin(task_id, f"moved-{moved[repo][:12]}"): moved[repo]})
        return moved
