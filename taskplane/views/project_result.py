"""How far a project got."""

from typing import Literal

from taskplane.core.projects.request import ProjectMode, StopCode
from taskplane.core.state.batch import BatchState
from taskplane.util.model import Model
from taskplane.views.project_status import phase_name, phase_statuses


class ProjectResult(Model):
    mode: ProjectMode
    state: Literal["unfinished", "cancelled", "stopped", "complete"]
    stop: StopCode | None
    has_children: bool  # If so, it is not meant to be integrated.
    validated: bool
    words: str  # The text that completes "The project is".
    is_success: bool  # Complete, with no check skipped.


def project_result(batch: BatchState) -> ProjectResult | None:
    """Say how far the project got. All views use this, so that none shows a stopped project as a success."""
    if not (project := batch.project):
        return None
    ending = project.ending
    phases: dict[str, str] = {phase.name: phase.state for phase in phase_statuses(project, ending)}
    skipped = [name for name in ("QA", "validation") if phases.get(name.lower()) == "skipped"]
    if not ending:
        state = "cancelled" if batch.abort else "unfinished"
        words = f"{state} in {phase_name(project.phase).replace('Phase', 'phase')}"
    elif ending.stop:
        state, words = "stopped", f"stopped with {ending.stop}"
    else:
        state, words = "complete", f"complete, but skipped {' and '.join(skipped)}" if skipped else "complete"
    return ProjectResult(
        mode=project.request.mode,
        state=state,
        stop=ending and ending.stop,
        has_children=project.request.has_children,
        validated=bool(ending) and phases.get("validation") == "passed",
        words=words,
        is_success=state == "complete" and not skipped,
    )
