"""Finding a merge's edits to existing tests, and making the commit on which it is checked without them."""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from taskplane.batch import events as e
from taskplane.batch.scopes import covered_by
from taskplane.batch.suite import ChangeKind, SuiteChange
from taskplane.checks import suite_files as files
from taskplane.checks.suite_cases import changed_tests
from taskplane.git.edits import Edit, Version, edits_between, tree_after
from taskplane.git.repository import Repository
from taskplane.journal.layout import Layout
from taskplane.packets.task import Task
from taskplane.roots import qualified
from taskplane.settings.config import Config

# A check often only starts one of these, which then names the scripts that run.
_TASK_RUNNERS = ("Makefile", "package.json", "justfile", "tox.ini")
_SCRIPT_SUFFIXES = ("", ".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")


def candidate_of(
    layout: Layout,
    config: Config,
    task: Task,
    below: e.Commits,
    commits: e.Commits,
    approved: Collection[str],
) -> e.Candidate:
    """`approved` has the keys of the edits that a reviewer has approved."""
    changes, unapproved, with_old_tests = list[SuiteChange](), dict[str, str](), dict[str, str]()
    for repo in (repo for repo in commits if commits[repo] != below[repo]):
        merge = _Merge(layout, config, task, repo, below[repo], commits[repo])
        undone = []
        for edit, undo in merge.guarded_edits():
            file = qualified(repo, edit.path)
            key = f"{edit.before.object_id} {edit.after.object_id} {file}"
            in_scope = bool(covered_by(task.file_scope, [file], task, layout.placement))
            changes += (
                SuiteChange(file=file, test=test, kind=kind, in_scope=in_scope, reviewed=key in approved)
                for test, kind in merge.describe(edit)
            )
            if not (in_scope or key in approved):
                unapproved[file] = key
                undone.append(undo)
        if undone:
            with_old_tests[repo] = merge.without(undone)
    return e.Candidate(
        task_id=task.id,
        commits=commits,
        suite_changes=tuple(changes),
        unapproved=unapproved,
        with_old_tests=commits | with_old_tests if with_old_tests else {},
    )


@dataclass(frozen=True)
class _Merge:
    """A task's merge in one repository."""

    layout: Layout
    config: Config
    task: Task
    repo: str
    below: str
    commit: str

    @property
    def _repository(self) -> Repository:
        return self.layout.repositories[self.repo]

    @cached_property
    def _edits(self) -> list[Edit]:
        """Task folders are records, whatever their files are called."""
        placement = self.layout.placement
        records = f"{placement.folder_of(self.task)}/" if self.repo == placement.repo else ()
        edits = edits_between(self._repository, self.below, self.commit).values()
        return [edit for edit in edits if not edit.path.startswith(records)]

    def guarded_edits(self) -> Iterator[tuple[Edit, Edit]]:
        """Those that could silence a test, each with the edit that undoes that."""
        for edit in self._edits:
            if not edit.before.exists and not self._may_affect_others(edit.path):
                continue
            if self._is_guarded_whole(edit):
                yield edit, _reversed(edit)
            elif files.is_mixed_file(edit.path) and edit.after.is_file:
                after = self._text(edit.after)
                if (earlier := files.with_earlier_checks(edit.path, self._text(edit.before), after)) != after:
                    blob = Version(edit.after.mode, self._repository.store_text(earlier))
                    yield edit, edit._replace(after=blob)
            elif edit.path.endswith(".rs") and any(name for name, _ in self.describe(edit)):
                yield edit, _reversed(edit)

    def describe(self, edit: Edit) -> list[tuple[str, ChangeKind]]:
        if edit.path.endswith(".rs") and not files.is_test_file(edit.path):
            return [
                each for each in changed_tests(self._text(edit.before), self._text(edit.after)) if each[0]
            ]
        if edit.before.is_file and files.is_test_file(edit.path) and not files.is_settings_file(edit.path):
            return list(changed_tests(self._text(edit.before), self._text(edit.after)))
        return [("", "added" if not edit.before.exists else "changed" if edit.after.exists else "removed")]

    def without(self, undone: list[Edit]) -> str:
        """The task's new tests go too, as they may need what it added to a shared fixture."""
        new = (each for each in self._edits if not each.before.exists and files.is_test_module(each.path))
        tree = tree_after(self._repository, self.commit, [*map(_reversed, new), *undone])
        return self._repository.commit_tree(tree, [self.commit], "Put the earlier tests back\n", sign=False)

    def _may_affect_others(self, path: str) -> bool:
        """For a new file. In a new folder, only a `conftest.py` reaches the tests that exist."""
        folder, name = posixpath.split(path)
        if not (files.is_settings_file(path) or (files.is_mixed_file(path) and not path.endswith(".rs"))):
            return False
        return name == "conftest.py" or self._repository.has_path(self.below, folder)

    def _is_guarded_whole(self, edit: Edit) -> bool:
        if files.is_test_file(edit.path) or files.is_settings_file(edit.path):
            return True
        if files.is_mixed_file(edit.path):
            return not edit.after.is_file and not edit.path.endswith(".rs")
        may_be_script = posixpath.splitext(edit.path)[1] in _SCRIPT_SUFFIXES
        return may_be_script and edit.path in self._scripts

    @cached_property
    def _scripts(self) -> set[str]:
        """The files that the checks run, by their paths from the repository's root."""
        if not (commands := self.config.checks_in(self.repo)):
            return set()
        workdir = self.layout.placement.workdir

        def paths(names: Collection[str]) -> set[str]:
            return {posixpath.normpath(f"{workdir}/{name}") for name in names}

        named = files.scripts_run_by(commands)
        starters = paths([*_TASK_RUNNERS, *(name for name in named if name.endswith(".sh"))])
        return paths(named | files.scripts_run_by(self._repository.lines_of(self.below, starters)))

    def _text(self, version: Version) -> str:
        return self._repository.text_of(version.object_id) if version.is_file else ""


def _reversed(edit: Edit) -> Edit:
    return edit._replace(before=edit.after, after=edit.before)
