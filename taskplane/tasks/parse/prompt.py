"""Parsing a whole PROMPT.md into a task, tolerating the many ways in which authors write one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, get_args

from taskplane.settings.models.agents import ModelTier
from taskplane.tasks.authoring.github_issues import read_issues
from taskplane.tasks.categories import CATEGORIES, CategoryName
from taskplane.tasks.ids import ID, leading_id, split_id
from taskplane.tasks.parse.category_detection import detect_category
from taskplane.tasks.parse.dependencies import read_dependencies
from taskplane.tasks.parse.fields import Field, FieldName, read_fields
from taskplane.tasks.parse.file_scope import read_scope
from taskplane.tasks.parse.id_references import Reference, normalize_ids
from taskplane.tasks.parse.informal_headings import CaptionedDocument
from taskplane.tasks.parse.markdown import MarkdownDocument, strip_markup
from taskplane.tasks.parse.repo_targets import RepoTargets, read_repo_targets
from taskplane.tasks.parse.steps import read_steps, step_heading, stray_sections
from taskplane.tasks.task import PROMPT_FILE, ReviewLevel, Size, Task
from taskplane.util.errors import Problem, UserError
from taskplane.util.text import match_name, nearest, normalize_unicode, printable, shortened

MAX_REVIEW_LEVEL = 3
MAX_LENGTH, MAX_HEADINGS, MAX_STEPS, MAX_TITLE_LENGTH = 500_000, 2000, 500, 1000

_TITLE = re.compile(
    r"(?:[^\w\[(`]*(?P<task>task\b[*: ]*))?"
    rf"(?:\W*(?P<id>{ID})[\])*`]*(?P<mark> *(?::|--?|[–—|·.]))?\*{{0,2}}(?: +|$|(?<=[:–—])))?"
    r"(?P<title>.*)",
    re.I,
)
_ID = re.compile(ID)
_SIZE = re.compile(r"\W*(?:x*(?:-|extra[ -])?(?:(s)(?:mall)?|(l)(?:arge)?)|(m)(?:ed(?:ium)?)?)\b", re.I)
_LEVEL = re.compile(r"\W*(?:level *|l)?([0-9]{1,9})\b", re.I)
_LEVEL_NAMES: dict[str, ReviewLevel] = {
    "none": 0, "no review": 0, "plan and code": 2, "plan + code": 2, "plan": 1, "full": 3, "final": "final"
}  # fmt: skip
_AGENT = re.compile(r"([\w][\w.-]*)(?: +[(—–-].*)?")
_NAME = re.compile(r"[\W_]*(\w[\w.-]*?(?: \w[\w.-]*?){0,2})[.\"'”]*(?: +(?:[(—–-]|<!--).*)?")
_JOINING_DASH = re.compile(r"(?<=\w)[‐‑–](?=\w)")
_NO_NAME = re.compile(r"\W*(?:none|n/a|default|auto)?\W*", re.I)


@dataclass(frozen=True)
class Prompt:
    """A parsed PROMPT.md: the task, its warnings, and the line numbers that later checks report."""

    task: Task
    warnings: tuple[Problem, ...]
    references: tuple[Reference, ...]  # Each dependency, with its line and area.
    mentions: tuple[Reference, ...]  # IDs that resemble dependencies but do not count.
    id_line: int
    role_line: int | None
    states_review_level: bool
    repo_targets: RepoTargets


class _Identity(NamedTuple):
    id: str
    title: str
    line: int


def read_prompt(text: str, folder: str) -> Prompt:
    """Parse a prompt. Raises UserError if it is empty or too large, or if no task ID can be found."""
    file = f"{folder}/{PROMPT_FILE}"
    _check_limit(len(text), MAX_LENGTH, "characters", file)
    document = CaptionedDocument(printable(text) if "\x1b" in text or "\0" in text else text)
    if not document.text.strip():
        raise UserError.of([Problem("the file is empty", file, 1)])
    _check_limit(len(document.sections[1:]) + len(document.captioned), MAX_HEADINGS, "headings", file)
    steps, step_lines = read_steps(document)
    _check_limit(len(steps), MAX_STEPS, "steps", file)
    in_steps = set(chain.from_iterable(step_lines))
    fields = read_fields(document, step_lines)
    header = _Header(fields, file)
    identity = header.identity(document, folder.rpartition("/")[2])
    dependencies = read_dependencies(document, fields, in_steps, identity.id, file)
    for item in dependencies.unclear:
        header.warn(
            f'"{shortened(item.text, 80)}" names no task ID, so it is not taken as a dependency', item.line
        )
    for section in stray_sections(document, step_lines):
        title = shortened(section.title, 80)
        message = f'the checklist items under "{title}" are in no step, so they need not be ticked'
        header.warn(f"{message}; to require them, put them under a `Step N:` heading", section.line)
    level, category = header.review_level(), header.category()
    task = Task(
        id=identity.id,
        title=shortened(identity.title, MAX_TITLE_LENGTH),  # Commands that hold it have a size limit.
        folder=folder,
        size=header.size(),
        dependencies=tuple(dict.fromkeys(reference.id for reference in dependencies.taken)),
        file_scope=read_scope(document, fields, in_steps),
        steps=steps,
        agent=header.agent(),
        role=header.name("role"),
        category=category,
        tier=header.tier(),
        issues=header.issues(fields),
        detected=None if category else detect_category(identity.title, document),
    )
    return Prompt(
        task.with_review(level or 0),
        tuple(header.warnings),
        tuple(dependencies.taken),
        tuple(dependencies.mentioned),
        identity.line,
        header.fields["role"].line if task.role else None,
        level is not None,
        read_repo_targets(document, in_steps, file),
    )


def _check_limit(count: int, limit: int, unit: str, file: str) -> None:
    if count > limit:
        problem = Problem(f"{count:,} {unit}, and the limit is {limit:,}", file)
        raise UserError.of([problem], hint="split the task, or move what is long to a file beside it")


def _parse_review_level(value: str) -> ReviewLevel | None:
    if match := _LEVEL.match(value):
        return int(match[1])
    return next((level for name, level in _LEVEL_NAMES.items() if value.lower().startswith(name)), None)


def stated_review_level(text: str) -> ReviewLevel | None:
    """Return the review level that a Markdown file such as STATUS.md states, if any."""
    return _Header(read_fields(CaptionedDocument(text), ()), "").review_level()


class _Header:
    """Validates the fields that describe the task as a whole, and collects warnings."""

    def __init__(self, fields: Sequence[Field], file: str) -> None:
        self.fields: dict[FieldName, Field] = {
            field.name: field for field in reversed(fields) if field.describes_task and field.value
        }
        self.file = file
        self.warnings: list[Problem] = []

    def warn(self, message: str, line: int) -> None:
        self.warnings.append(Problem(message, self.file, line))

    def identity(self, document: MarkdownDocument, folder_name: str) -> _Identity:
        folder_id = leading_id(folder_name)
        task_id, title, line = _identity_from_heading(document, folder_id)
        if not task_id and (field := self.fields.get("id")):
            task_id, line = leading_id(strip_markup(field.value)) or "", field.line
        if not (task_id := task_id or folder_id or ""):
            advice = "start the file with `# Task: TP-001 - Title`, or name its folder TP-001-title"
            raise UserError.of([Problem(f"no task ID; {advice}", self.file, line)])
        if folder_id and folder_id.upper() != task_id.upper():
            self.warn(f"the task is {task_id}, although its folder says {folder_id}", line)
        elif folder_id and folder_id != task_id:
            task_id = task_id.upper()
        if not title and (field := self.fields.get("title")):
            title = field.value
        slug = normalize_unicode(folder_name[len(folder_id or "") :])
        return _Identity(task_id, title or re.sub(r"[-_]+", " ", slug).strip() or task_id, line)

    def size(self) -> Size:
        if not (field := self.fields.get("size")):
            return "M"
        if match := _SIZE.match(strip_markup(field.value)):
            if match[1]:
                return "S"
            return "L" if match[2] else "M"
        self.warn(f'the size "{shortened(field.value, 40)}" is not S, M or L; M is used', field.line)
        return "M"

    def review_level(self) -> ReviewLevel | None:
        if not (field := self.fields.get("review")):
            return None
        level = _parse_review_level(strip_markup(field.value))
        if isinstance(level, int) and level > MAX_REVIEW_LEVEL:
            self.warn(f"review levels end at {MAX_REVIEW_LEVEL}, which is used", field.line)
            return MAX_REVIEW_LEVEL
        if level is None:
            message = (
                f'the review level "{shortened(field.value, 40)}" is not 0, 1, 2, 3 or final, and is ignored'
            )
            self.warn(message, field.line)
        return level

    def agent(self) -> str | None:
        if not (field := self.fields.get("agent")):
            return None
        if match := _AGENT.fullmatch(field.value.replace("`", "").replace("*", "").strip()):
            return match[1]
        self.warn(f'"{shortened(field.value, 40)}" is not the name of an agent, and is ignored', field.line)
        return None

    def name(self, field_name: FieldName) -> str | None:
        """Return a field's value as a name of up to three words, without any remark after it."""
        field = self.fields.get(field_name)
        if not field or _NO_NAME.fullmatch(value := strip_markup(field.value[:200])):
            return None
        if match := _NAME.fullmatch(_JOINING_DASH.sub("-", value)):
            return match[1].removesuffix(".md")  # A role may be named by its file.
        self.warn(
            f'"{shortened(field.value, 40)}" is not the name of a {field_name}, and is ignored', field.line
        )
        return None

    def issues(self, fields: Sequence[Field]) -> tuple[str, ...]:
        found: list[str] = []
        for field in fields:
            if field.name != "issue" or not field.describes_task:
                continue
            issues = read_issues(field.value)
            found += issues
            if not issues and re.search(r"#[0-9]|/issues/[0-9]", field.value):
                self.warn(
                    f'"{shortened(field.value, 40)}" does not begin with an issue, so it closes none',
                    field.line,
                )
        return tuple(dict.fromkeys(found))

    def category(self) -> CategoryName | None:
        if not (written := self.name("category")):
            return None
        if not (category := match_name(written, CATEGORIES)):
            hint = f"the nearest is {nearest(written, CATEGORIES)}"
            self.warn(f'"{written}" is not a category, and is ignored; {hint}', self.fields["category"].line)
        return category

    def tier(self) -> ModelTier | None:
        if not (written := self.name("tier")):
            return None
        tiers: tuple[ModelTier, ...] = get_args(ModelTier)
        if not (tier := match_name(written, tiers)):
            self.warn(
                f'the tier "{written}" is not low, medium or high, and is ignored', self.fields["tier"].line
            )
        return tier


def _identity_from_heading(document: MarkdownDocument, folder_id: str | None) -> _Identity:
    """Return the ID and title from the first heading that has an ID, or else only a title, if any."""
    fallback = _Identity("", "", 1)
    for index, section in enumerate(document.sections[1:4]):
        if (index and section.level > 1) or step_heading(section.title):
            break
        heading = section.title
        if heading.startswith("**") and heading.endswith("**") and heading.count("**") == 2:
            heading = heading[2:-2]
        if folder_id and not _ID.search(heading):
            heading = normalize_ids(heading, split_id(folder_id)[0])
        match = _TITLE.match(heading)
        assert match  # Every part is optional.
        labelled = ":" in (match["task"] or "")
        if task_id := leading_id(match["id"] or ""):
            # "# UTF-8 everywhere" names no task.
            like_folder = folder_id and split_id(folder_id)[0] == split_id(task_id)[0]
            if like_folder or not folder_id or (match["task"] and match["mark"] and task_id.isupper()):
                return _Identity(task_id, match["title"].strip(), section.line)
        if not fallback.title and (section.level == 1 or labelled):
            title = heading[match.end("task") :] if labelled else heading
            fallback = _Identity("", title.strip(), section.line)
    return fallback
