"""The folder of a project, with the spec, the plan and the other files that the operator may edit."""

import hashlib
from pathlib import Path

from taskplane.core.crossrepo.spec import CONTRACTS
from taskplane.core.projects.request import PROJECTS
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.errors import UserError
from taskplane.util.files import read_text, replace_users_text
from taskplane.util.redaction import redacted
from taskplane.util.text import slug, suggestion, word_slug

IDEA, SPEC, SPEC_DRAFT, PLAN = "idea.md", "spec.md", "spec-draft.md", "plan.md"
TASKS, VALIDATION, REVIEW, SUMMARY = "tasks", "validation.md", "review.md", "summary.md"
SPEC_FILES = (SPEC, SPEC_DRAFT, CONTRACTS)
OUTPUT_FILES = (*SPEC_FILES, PLAN, TASKS, REVIEW, VALIDATION, SUMMARY)

_MAX_IDEA = 20_000
_MAX_SLUG = 40
_TAG_LENGTH = 6


class ProjectFolder:
    def __init__(self, workspace: Workspace, slug: str) -> None:
        self.slug, self.path = slug, workspace.root / PROJECTS / slug

    @classmethod
    def named(cls, workspace: Workspace, name: str) -> "ProjectFolder":
        if not (found := slug(name, _MAX_SLUG)):
            raise UserError(f'"{name}" cannot name a project', hint="use Latin letters or digits")
        return cls(workspace, found)

    @classmethod
    def of_idea(cls, workspace: Workspace, idea: str) -> "ProjectFolder":
        """Return the idea's folder. The folder's name finds it too, but no other idea does."""
        plain = cls(workspace, word_slug(idea, _MAX_SLUG))
        if idea != plain.slug:
            stem = word_slug(idea, _MAX_SLUG - _TAG_LENGTH - 1)
            for file in sorted((workspace.root / PROJECTS).glob(f"{stem}*/{IDEA}")):
                if (found := cls(workspace, file.parent.name)).matches_idea(idea):
                    return found
        if plain.slug and (idea == plain.slug or plain.matches_idea(idea)):
            return plain
        return cls._tagged(workspace, idea, _normalized(idea))

    @classmethod
    def of_review(cls, workspace: Workspace, file: Path) -> "ProjectFolder":
        """Return the folder for reviewing a plan. A project's own plan is reviewed in its folder."""
        file = file.resolve()
        if file.parent.parent == workspace.root / PROJECTS:
            return cls(workspace, file.parent.name)
        return cls._tagged(workspace, f"review {file.stem}", str(file))

    @classmethod
    def _tagged(cls, workspace: Workspace, text: str, whole: str) -> "ProjectFolder":
        tag = hashlib.sha256(whole.encode(errors="replace")).hexdigest()[:_TAG_LENGTH]
        return cls(workspace, f"{word_slug(text, _MAX_SLUG - _TAG_LENGTH - 1) or 'project'}-{tag}")

    def matches_idea(self, idea: str) -> bool:
        return _normalized(self.read(IDEA) or idea) == _normalized(idea)

    def display_path(self, name: str) -> str:
        return f"{PROJECTS}/{self.slug}/{name}"

    def read(self, name: str) -> str:
        """Return the file's text, or "" if there is no such file."""
        return read_text(file).strip() if (file := self.path / name).exists() else ""

    def write(self, name: str, text: str) -> None:
        try:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            replace_users_text(self.path / name, f"{text.strip()}\n")
        except OSError as error:
            raise UserError(f"cannot write {self.display_path(name)}: {error.strerror}") from None

    def existing_outputs(self) -> tuple[str, ...]:
        return tuple(self.display_path(name) for name in OUTPUT_FILES if (self.path / name).exists())

    def move_aside(self, names: tuple[str, ...], run_id: str) -> Path | None:
        """Move the named files out of a new run's way. Return their new folder, if any was moved."""
        found, keep = [name for name in names if (self.path / name).exists()], self.path / f"before-{run_id}"
        for name in found:
            keep.mkdir(exist_ok=True)
            if not (keep / name).exists():  # A copy from before a kill is the original, so it stays.
                (self.path / name).rename(keep / name)
        return keep if found else None


def find_project(workspace: Workspace, typed: str, name: str | None) -> tuple[ProjectFolder, str]:
    """Return the folder and the idea of the project that `typed` describes or names."""
    if not 0 < len(idea := redacted(typed).strip()) <= _MAX_IDEA:
        raise UserError(
            f"an idea must have 1 to {_MAX_IDEA:,} characters",
            hint=f"say what should be built; a long text goes into {PROJECTS}/NAME/{SPEC}",
        )
    folder = ProjectFolder.named(workspace, name) if name else ProjectFolder.of_idea(workspace, idea)
    if idea != folder.slug:
        return folder, idea
    others = (path.name for path in folder.path.parent.glob("*/"))
    if not (name or folder.path.exists()) and (guess := suggestion(idea, others)):
        hint = f"if it is a new idea, add `--name {idea}`"
        raise UserError(f"no project is called {idea}{guess}", hint=hint)
    return folder, folder.read(IDEA) or idea


def _normalized(idea: str) -> str:
    return one_line(idea).casefold().rstrip(".!")
