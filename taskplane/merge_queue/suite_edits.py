"""Finding a merge's edits to existing tests, and making the commits on which it is checked without them."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from taskplane.checks import suite_files as files
from taskplane.checks.scripts import scripts_run_by
from taskplane.checks.suite_cases import changed_tests, has_focused_test
from taskplane.core import events as e
from taskplane.core.models.reviews import ChangeKind, SuiteChange
from taskplane.core.scheduling.file_scopes import covered_by
from taskplane.git.edits import FileEdit, FileVersion, edits_between, tree_after
from taskplane.settings.models.config import Config
from taskplane.tasks.task import Task
from taskplane.util.roots import qualified
from taskplane.worktrees.run_paths import RunPaths

_SCRIPT_SUFFIXES = ("", ".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_JAVASCRIPT = ("js", "jsx", "ts", "tsx")


@dataclass(frozen=True)
class _RiskyEdit:
    """An edit that could silence a test."""

    edit: FileEdit
    undo: FileEdit | None  # None if no run of the checks can show what it hides.
    may_be_source: bool = False  # Undoing it may also undo the very change that breaks a test.


def build_candidate(
    paths: RunPaths,
    config: Config,
    task: Task,
    below: e.Commits,
    commits: e.Commits,
    approved: Collection[str],
) -> e.MergeCandidate:
    """Describe a merge and its edits to tests. `approved` has the keys of the reviewed edits."""
    changes, unapproved, untestable = list[SuiteChange](), dict[str, str](), list[str]()
    all_undone, sources_kept = dict(commits), dict(commits)
    for repo in commits:
        if commits[repo] == below[repo]:
            continue
        merge, undone = _TaskMerge(paths, config, task, repo, below[repo], commits[repo]), []
        for risky in merge.risky_edits():
            file = qualified(repo, risky.edit.path)
            key = f"{risky.edit.before.object_id} {risky.edit.after.object_id} {file}"
            in_scope = bool(covered_by(task.file_scope, [file], task.repos, paths.repo_layout))
            changes += (
                SuiteChange(file=file, test=test, kind=kind, in_scope=in_scope, reviewed=key in approved)
                for test, kind in merge.describe(risky.edit)
            )
            if not (in_scope or key in approved):
                unapproved[file] = key
                if risky.undo:
                    undone.append(risky)
                else:
                    untestable.append(file)
        if undone:
            all_undone[repo] = sources_kept[repo] = merge.without(undone)
            if (certain := [risky for risky in undone if not risky.may_be_source]) and certain != undone:
                sources_kept[repo] = merge.without(certain)
    trials = [all_undone] if all_undone == sources_kept else [all_undone, sources_kept]
    return e.MergeCandidate(
        task_id=task.id,
        commits=commits,
        suite_changes=tuple(changes),
        unapproved=unapproved,
        untestable=tuple(untestable),
        with_old_tests=tuple(trial for trial in trials if trial != commits),
    )


class _TaskMerge:
    """A task's merge in one repository."""

    def __init__(
        self, paths: RunPaths, config: Config, task: Task, repo: str, below: str, commit: str
    ) -> None:
        layout = paths.repo_layout
        self._repository, self._below, self._commit = paths.repositories[repo], below, commit
        self._checks, self._workdir = config.checks_in(repo), layout.workdir
        # A task's folder holds records, whatever they are called.
        records = f"{layout.folder_of(task)}/" if repo == layout.repo else ()
        edits = edits_between(self._repository, below, commit).values()
        self._edits = [edit for edit in edits if not edit.path.startswith(records)]
        self._text, self._scripts = cache(self._read), cache(self._find_scripts)

    def risky_edits(self) -> Iterator[_RiskyEdit]:
        for edit in self._edits:
            classify = self._classify if edit.before.exists else self._classify_new
            if risky := classify(edit):
                yield risky

    def describe(self, edit: FileEdit) -> list[tuple[str, ChangeKind]]:
        is_rust = edit.path.endswith(".rs")
        if files.is_settings_file(edit.path) or not (is_rust or files.is_test_file(edit.path)):
            if not edit.before.exists:
                return [("", "added")]
            return [("", "changed" if edit.after.exists else "removed")]
        suffix = posixpath.splitext(edit.path)[1]
        others = (other.after for other in self._edits if other != edit and other.path.endswith(suffix))
        changes = changed_tests(self._text(edit.before), self._text(edit.after), map(self._text, others))
        return [(name, kind) for name, kind in changes if name or files.is_test_file(edit.path)]

    def without(self, risky: Sequence[_RiskyEdit]) -> str:
        """Commit the merge without these edits, and without new tests, which may need an undone fixture."""
        new = (item for item in self._edits if files.is_test_module(item.path) and self._only_adds(item))
        edits = [*map(_reversed, new), *(item.undo for item in risky if item.undo)]
        tree = tree_after(self._repository, self._commit, edits)
        return self._repository.commit_tree(tree, [self._commit], "Put the earlier tests back\n", sign=False)

    def _classify(self, edit: FileEdit) -> _RiskyEdit | None:
        path = edit.path
        if files.is_own_config(path):
            return _RiskyEdit(edit, None)
        if files.is_test_module(path) or files.is_settings_file(path):
            return _RiskyEdit(edit, _reversed(edit))
        if files.is_test_file(path) or self._is_script(path):
            return _RiskyEdit(edit, _reversed(edit), may_be_source=True)
        if not files.is_mixed_file(path):
            return None
        if edit.after.is_file:
            after = self._text(edit.after)
            if (earlier := files.with_earlier_checks(path, self._text(edit.before), after)) == after:
                return None
            restored = FileVersion(edit.after.mode, self._repository.store_text(earlier))
            return _RiskyEdit(edit, edit._replace(after=restored))
        if not path.endswith(".rs"):
            return _RiskyEdit(edit, _reversed(edit))
        # A module that is put back is not compiled, as nothing declares it any more.
        return _RiskyEdit(edit, None) if self.describe(edit) else None

    def _classify_new(self, edit: FileEdit) -> _RiskyEdit | None:
        """Classify a new file. Few new files can affect the existing tests."""
        path, (folder, name) = edit.path, posixpath.split(edit.path)
        if files.is_own_config(path):
            return _RiskyEdit(edit, None)
        is_js_test = files.is_test_file(path) and path.endswith(_JAVASCRIPT)
        if is_js_test and has_focused_test(self._text(edit.after)):
            return _RiskyEdit(edit, _reversed(edit))
        is_settings = files.is_settings_file(path) or files.is_manifest(path)
        if is_settings and (name == "conftest.py" or self._repository.has_path(self._below, folder)):
            return self._classify(edit)
        return None

    def _only_adds(self, edit: FileEdit) -> bool:
        if not edit.before.exists:
            return True
        before, after = (self._text(version) for version in (edit.before, edit.after))
        return not (Counter(before.splitlines()) - Counter(after.splitlines()) or self.describe(edit))

    def _is_script(self, path: str) -> bool:
        return posixpath.splitext(path)[1] in _SCRIPT_SUFFIXES and path in self._scripts()

    def _find_scripts(self) -> set[str]:
        def from_root(path: str) -> str:
            return posixpath.normpath(f"{self._workdir}/{path}")

        def read(path: str) -> str:
            return self._repository.text_of(f"{self._below}:{from_root(path)}")

        return set(map(from_root, scripts_run_by(self._checks, read)))

    def _read(self, version: FileVersion) -> str:
        return self._repository.text_of(version.object_id) if version.is_file else ""


def _reversed(edit: FileEdit) -> FileEdit:
    return edit._replace(before=edit.after, after=edit.before)
