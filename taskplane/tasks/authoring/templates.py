"""Templates for new tasks. Their comments tell the author what to add."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from taskplane.tasks.task import Step


@dataclass(frozen=True)
class TaskTemplate:
    mission_heading: str
    advice: str  # Tells the author what the mission should say.
    steps: tuple[Step, ...]
    sections: Mapping[str, str] = field(default_factory=dict)  # These follow the mission.
    closing_heading: str = ""  # Goes above the last step, since checkboxes outside a step need not be ticked.


def _step(number: int, name: str, *items: str) -> Step:
    return Step(number=number, name=name, items=items)


def _section(advice: str, *items: str) -> str:
    return "\n\n".join(filter(None, ["\n".join(f"- {item}" for item in items), f"<!-- {advice} -->"]))


PLAIN = TaskTemplate(
    "Mission",
    "Say what should change and why, and how to tell that it works.",
    (
        _step(1, "Implement", "Make the change that the mission describes"),
        _step(2, "Verify", "Cover the change with tests", "Run the project's checks"),
    ),
)
_EXPLORATION = TaskTemplate(
    "TASK",
    "Put the question so that it is clear when it has been answered.",
    (
        _step(1, "Search", "Find and read the code that bears on the question"),
        _step(
            2, "Report", "Write FINDINGS.md in this task's folder", "Check each file and line that it cites"
        ),
    ),
    {
        "EXPECTED OUTCOME": _section(
            "Name the form that you need: a list of places, a comparison, a recommendation.",
            "`FINDINGS.md` in this task's folder: the answer, then the evidence, then what is still unknown",
        ),
        "CONTEXT": _section("Why you ask, what you know already, and where to begin."),
        "MUST DO": _section(
            "Add the places that must be looked at.",
            "Give a file and a line for each claim",
            "Keep what you saw apart from what you infer",
            "Say where you looked and found nothing",
        ),
        "MUST NOT DO": _section(
            "Add what is not worth the time.",
            "Change the project's code, even to fix a bug; report the bug",
            "Count generated or vendored files as findings",
        ),
        "REQUIRED SKILLS": _section("Add the languages and fields.", "Finding your way in unfamiliar code"),
        "REQUIRED TOOLS": _section("Add any others.", "Search, file reading and the git history"),
    },
)
_IMPLEMENTATION = TaskTemplate(
    "TASK",
    "Say what should change, and why.",
    (
        _step(1, "Implement", "Make the change that the task describes", "Cover it with tests"),
        _step(
            2,
            "Verify",
            "Each expected outcome was seen to hold",
            "The project's checks pass",
            "The documentation says what the code now does",
            "The diff holds nothing that the task does not call for",
        ),
    ),
    {
        "EXPECTED OUTCOME": _section(
            "List what a user can do or see afterwards.", "The change works, and a test fails without it"
        ),
        "CONTEXT": _section("The code that this builds on, an example to follow, and what is decided."),
        "MUST DO": _section(
            "Add what this change must include.",
            "Follow the conventions of the code around the change",
            "Handle bad input and failure as well as the usual case",
        ),
        "MUST NOT DO": _section(
            "Add what must stay as it is.",
            "Break what existing callers rely on",
            "Skip or weaken a test to make it pass",
        ),
        "REQUIRED SKILLS": _section("Add any others.", "The project's language and its test framework"),
        "REQUIRED TOOLS": _section("Add any others.", "File editing, and a shell for the project's checks"),
    },
    closing_heading="VERIFICATION CHECKLIST",
)
TEMPLATES = {"exploration": _EXPLORATION, "implementation": _IMPLEMENTATION}
