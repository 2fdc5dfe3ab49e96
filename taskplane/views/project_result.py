"""How far a project got. Every view says it in these words, so that none makes a success of a stop."""

from typing import Literal

from taskplane.core.projects.request import ProjectMode, StopCode
from taskplane.core.state.batch import BatchState
from taskplane.util.model import Model
from taskplane.views.project_status import phase_name, phase_statuses

ProjectResultState = Literal["unfinished", "cancelled", "stopped", "complete"]
_CHECKING = {"qa": "QA", "validation": "validation"}


class ProjectResult(Model):
    mode: ProjectMode
    state: ProjectResultState
    stop: StopCode | None
    has_children: bool  # Then it is not meant to be integrated.
    validated: bool
    words: str  # They follow "The project is".
    is_success: bool  # Complete, with no check skipped.


def project_result(batch: BatchState) -> ProjectResult | None:
    if not (project := batch.project):
        return None
    ending, mode = project.ending, project.request.mode
    phases = {each.name: each.state for each in phase_statuses(project, ending)}
    skipped = [name for stage, name in _CHECKING.items() if (stage, "skipped") in phases.items()]
    state: ProjectResultState
    if not ending:
        state = "cancelled" if batch.abort else "unfinished"
        words = f"{state} in {phase_name(project.phase).replace('Phase', 'phase')}"
    elif ending.stop:
        state, words = "stopped", f"stopped with {ending.stop}"
    else:
        state, words = "complete", "complete" + f", but skipped {' and '.join(skipped)}" * bool(skipped)
    return ProjectResult(
        mode=mode,
        state=state,
        stop=ending and ending.stop,
        has_children=project.request.has_children,
        validated=bool(ending) and phases.get("validation") == "passed",
        words=words,
        is_success=state == "complete" and not skipped,
    )
