"""The message of a task's commit: a subject in the repository's own style, and the worker's summary."""

import re
import textwrap
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from taskplane.checks.suite_files import is_test_file
from taskplane.core.scheduling.file_scopes import is_prose
from taskplane.git.command import git
from taskplane.git.repository import Repository
from taskplane.tasks.authoring.github_issues import disarm_closing_keywords, disarm_github_keywords
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.text import shortened

_CONVENTIONAL = re.compile(
    r"(?P<type>build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\([^)]*\))?!?: (?P<rest>.+)"
)
_COMMITLINT_FILES = (":(glob).commitlintrc*", ":(glob)commitlint.config.*")
_SAMPLE_SIZE, _SUBJECT_LENGTH, _BODY_WIDTH = 50, 100, 72  # commitlint allows a subject of 100 characters.
_TYPES_BY_FIRST_WORD = {
    "fix": "fix|repair|correct|prevent|resolve|handle|avoid|stop",
    "refactor": "refactor|rename|move|extract|simplify|split|reorgani[sz]e|restructure|clean|tidy",
    "perf": "speed|optimi[sz]e",
    "docs": "document",
    "test": "test",
    "chore": "bump|upgrade",
}
# Git and Taskplane give these lines a meaning.
_SPECIAL_LINE = re.compile(r"^(?=Taskplane-\w+:|This reverts commit |---$|diff --git )", re.MULTILINE)


@dataclass(frozen=True)
class CommitMessages:
    repository: Repository
    base: str  # The commit whose history shows the convention.
    template: str  # If it is empty, the convention decides.
    clean: Callable[[str], str]  # Removes secrets and local paths.

    def write(self, task_id: str, title: str, summary: str, paths: Collection[str]) -> str:
        """Return the message without trailers. `paths` are the changed files, without task records."""
        subject = self._subject(task_id, one_line(self.clean(title)), paths)
        body = _SPECIAL_LINE.sub("> ", _wrapped(self.clean(summary)))
        return f"{disarm_github_keywords(subject)}\n\n{disarm_closing_keywords(body)}".strip()

    def _subject(self, task_id: str, title: str, paths: Collection[str]) -> str:
        template = self.template or ("{type}: {title}" if self._is_conventional else "{title}")
        values = {"id": task_id, "title": title, "type": _commit_type(title, paths)}
        if "{type}" in template and (written := _CONVENTIONAL.fullmatch(title)):
            values |= {"type": title.partition(": ")[0], "title": written["rest"]}
        elif "{type}" in template:
            values["title"] = re.sub(r"^[A-Z](?=[a-z]*\b)", lambda first: first[0].lower(), title.rstrip("."))
        subject = re.sub(r"\{(id|title|type)\}", lambda name: values[name[1]], template)
        return shortened(one_line(subject), _SUBJECT_LENGTH)

    @cached_property
    def _is_conventional(self) -> bool:
        root = self.repository.root
        if git(root, "ls-files", "--", *_COMMITLINT_FILES).stdout:
            return True
        if '"commitlint"' in self.repository.text_of(f"{self.base}:package.json"):
            return True
        log = ("log", f"-{_SAMPLE_SIZE}", "--first-parent", "--no-merges", "--no-show-signature")
        subjects = git(root, *log, "--format=%s", self.base, "--").stdout.splitlines()
        return 2 * sum(bool(_CONVENTIONAL.match(subject)) for subject in subjects) > len(subjects)


def _commit_type(title: str, paths: Collection[str]) -> str:
    if paths and all(map(is_prose, paths)):
        return "docs"
    if paths and all(map(is_test_file, paths)):
        return "test"
    fitting = (name for name, words in _TYPES_BY_FIRST_WORD.items() if re.match(rf"({words})\b", title, re.I))
    return next(fitting, "feat")


def _wrapped(text: str) -> str:
    """Wrap long lines, except code. A list item's further lines are indented."""
    lines, is_fenced = [], False
    for line in text.splitlines():
        is_fenced ^= line.startswith("```")
        if is_fenced or line.startswith(("    ", "\t")):
            lines.append(line)
            continue
        indent = " " * len(marker[0]) if (marker := re.match(r" *([-*]|\d+\.) ", line)) else ""
        lines.append(
            textwrap.fill(
                line, _BODY_WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
            )
        )
    return "\n".join(lines)
