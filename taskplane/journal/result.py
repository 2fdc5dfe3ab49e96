"""How far a project got. Every view says it in these words, so that none makes a success of a stop."""

from typing import Literal

from taskplane.batch.commission import Mode, Stop
from taskplane.batch.state import Batch
from taskplane.journal.project import phase_name, phase_statuses
from taskplane.model import Model

State = Literal["unfinished", "cancelled", "stopped", "complete"]
_CHECKING = {"qa": "QA", "validation": "validation"}


class Result(Model):
    mode: Mode
    state: State
    stop: Stop | None
    has_children: bool  # Then it is not meant to be integrated.
    validated: bool
    words: str  # They follow "The project is".
    is_success: bool  # Complete, with no check skipped.


def project_result(batch: Batch) -> Result | None:
    if not (project := batch.project):
        return None
    ending, mode = project.ending, project.commission.mode
    phases = {each.name: each.state for each in phase_statuses(project, ending)}
    skipped = [name for stage, name in _CHECKING.items() if (stage, "skipped") in phases.items()]
    state: State
    if not ending:
        state = "cancelled" if batch.abort else "unfinished"
        words = f"{state} in {phase_name(project.stage).replace('Phase', 'phase')}"
    elif ending.stop:
        state, words = "stopped", f"stopped with {ending.stop}"
    else:
        state, words = "complete", "complete" + f", but skipped {' and '.join(skipped)}" * bool(skipped)
    return Result(
        mode=mode,
        state=state,
        stop=ending and ending.stop,
        has_children=project.commission.has_children,
        validated=bool(ending) and phases.get("validation") == "passed",
        words=words,
        is_success=state == "complete" and not skipped,
    )
