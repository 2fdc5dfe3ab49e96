"""The commits on which a task starts early, and moving its work off them if their content is dropped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from taskplane.base_branch.dropped_prerequisites import outdated_base
from taskplane.core.events import Commits, EarlyBase
from taskplane.git.command import git, private_index
from taskplane.git.commits import rescue_message
from taskplane.git.merge import merge_trees, merge_with_base
from taskplane.git.repository import Repository, nul_terminated
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.util.roots import qualified
from taskplane.worktrees.run_paths import RunPaths


@dataclass(frozen=True)
class MovedWork:
    commits: Commits
    conflicts: list[str]  # The task's changes to these files no longer apply, and are left out.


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
    ) -> MovedWork:
        """Return work that can be merged into `onto`.

        A prerequisite that was skipped or redone has left commits in the work that must not land. Then only
        the task's own changes are kept, in a new commit. Otherwise the work is returned as it is.
        """
        commits, conflicts = dict(work), list[str]()
        for repo, commit in work.items():
            repository = self._repositories[repo]
            if not (base := outdated_base(repository, repo, commit, bases, onto[repo])):
                continue
            merged = merge_with_base(repository, base, onto[repo], commit, self._union_files)
            conflicts += (qualified(repo, path) for path in merged.conflicts)
            # The task's version of a file in conflict has the prerequisite's dropped lines.
            tree = _with_paths_of(repository, merged.tree, onto[repo], merged.conflicts)
            # As a rescue commit, unfinished work is inspected and committed again.
            subject = "Move the work onto its prerequisites as they are now"
            message, sign = (f"{subject}\n", self._sign) if is_finished else (rescue_message(subject), False)
            commits[repo] = repository.commit_tree(tree, [onto[repo]], message, sign=sign)
            repository.set_own_refs({self._names.pin(task_id, f"moved-{commits[repo][:12]}"): commits[repo]})
        return MovedWork(commits, conflicts)


def _with_paths_of(repository: Repository, tree: str, commit: str, paths: Sequence[str]) -> str:
    """Return the tree with `paths` as the commit has them."""
    if not paths:
        return tree
    with private_index(repository.root, tree) as index:
        reset = ("reset", "-q", "--no-refresh", commit, "--pathspec-from-file=-", "--pathspec-file-nul")
        git(repository.root, *reset, stdin=nul_terminated(paths), env=index)
        return git(repository.root, "write-tree", env=index).line
