"""The settings of `autopilot` and `plan`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from taskplane.settings.models import values as v
from taskplane.settings.models.values import setting
from taskplane.util.model import Model

Preset = Literal["standard", "light"]
Execution = Literal["ralph", "team"]  # "ralph" runs the tasks in one lane, and "team" runs them in parallel.
Validator = Literal[
    "reviewer", "security-auditor", "architect", "test-engineer", "critic", "verifier", "performance-analyst",
    "doc-writer",
]  # fmt: skip


def _require_gate(roles: tuple[Validator, ...]) -> tuple[Validator, ...]:
    if not {*roles} - {"test-engineer", "performance-analyst", "doc-writer"}:
        raise ValueError("must have a role that can reject the work, such as reviewer")
    return roles


class AutopilotOptions(Model):
    """How thorough a run is. A flag overrides the key of the same name."""

    preset: Preset = setting(
        "standard", "`light` makes about half the agent calls, unless the plan rates its risk HIGH."
    )
    threshold: Annotated[v.Amount, Field(le=1)] = setting(0.2, "The highest ambiguity that an idea may have.")
    language: v.OptionalText = setting("", "The language of the spec, the plan and the findings.")
    deliberate: v.Switch = setting(False, "Require a pre-mortem and a wider test plan.")
    max_questions: v.PositiveCount = setting(10, "The most questions that an interview asks.")
    max_plan_rounds: v.PositiveCount = setting(5, "The most rounds of plan review.")
    pause_after: Annotated[tuple[Literal["spec", "plan"], ...], v.NO_NULL] = setting(
        (), "Pause after `spec` or `plan`, so that you can edit the file."
    )
    execution: Execution | None = setting(
        None, "`ralph`: one lane. `team`: parallel lanes. Unset: parallel if any two tasks are independent."
    )
    max_qa_cycles: v.PositiveCount = setting(5, "The most cycles of checking and fixing in QA.")
    max_reentries: v.NonNegativeCount = setting(2, "How often validation may send the work back to be fixed.")
    validators: Annotated[tuple[Validator, ...], AfterValidator(_require_gate)] | None = setting(
        None, "The roles that validate the finished work. Unset: those of the preset."
    )
    full_validation: v.Switch = setting(False, "Validate with every role.")
    skip_qa: v.Switch = setting(False, "Skip QA.")
    skip_validation: v.Switch = setting(False, "Skip validation.")


# The options that apply to `plan` too.
PLAN_OPTIONS = {"threshold", "language", "deliberate", "max_questions", "max_plan_rounds"}
