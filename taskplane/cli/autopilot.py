"""`taskplane plan` and `taskplane autopilot`."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace
from taskplane.cli.projects import ProjectCommand
from taskplane.cli.run import AllowRedBase, Base, ClusterAddress, Detach, Lanes, Until
from taskplane.core.events import Overrides
from taskplane.projects.crossrepo.spec.answers_file import read_sheet
from taskplane.projects.folder import ProjectFolder, find_project
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.redaction import redacted


class Pause(StrEnum):
    spec = "spec"
    plan = "plan"


def _is_a_number(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("nan is not in the range 0<=x<=1.")
    return value


_SKIPPING = "Skipping a phase"  # Among the other flags, these long pairs would squeeze every text.
_IDEA_HELP = "What should be built; or the name of a project, to go on with it."
Name = Annotated[str | None, typer.Option(metavar="SLUG", help="The project's folder, if not from the idea.")]
Resume = Annotated[
    Literal["auto", "fresh"],
    typer.Option(help="`auto` goes on from what the project has; `fresh` starts over."),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=1,
        metavar="X",
        callback=_is_a_number,
        help="The most ambiguity that an idea may have. Default: 0.2.",
    ),
]
Deliberate = Annotated[bool, typer.Option("--deliberate", help="Add a pre-mortem and a wider test plan.")]
Architect = Annotated[str | None, typer.Option(metavar="AGENT", help="Another agent as the architect.")]
Critic = Annotated[str | None, typer.Option(metavar="AGENT", help="Another agent as the critic.")]
Agent = Annotated[str | None, typer.Option(metavar="NAME", help="The agent for roles that name none.")]
Language = Annotated[
    str | None, typer.Option(metavar="LANGUAGE", help="The language of the spec, the plan and the findings.")
]
AreaName = Annotated[str | None, typer.Option(metavar="NAME", help="The tasks' area, if not the first.")]
Answers = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", exists=True, dir_okay=False, help="In a workspace: the interview's answers."
    ),
]
Cancel = Annotated[bool, typer.Option("--cancel", help="Stop the project, and keep its progress.")]


def plan(
    idea: Annotated[str | None, typer.Argument(metavar="IDEA", help=_IDEA_HELP)] = None,
    interview: Annotated[
        bool, typer.Option("--interview", help="Ask first, even if it is not broad.")
    ] = False,
    direct: Annotated[bool, typer.Option("--direct", help="Plan at once, with no questions.")] = False,
    consensus: Annotated[
        bool, typer.Option("--consensus", help="Have an architect and a critic agree.")
    ] = False,
    review: Annotated[
        Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help="Only judge this plan.")
    ] = None,
    interactive: Annotated[
        bool, typer.Option("--interactive", help="Ask after the draft, and at the end.")
    ] = False,
    answers: Answers = None,
    deliberate: Deliberate = False,
    architect: Architect = None,
    critic: Critic = None,
    threshold: Threshold = None,
    resume: Resume = "auto",
    cancel: Cancel = False,
    name: Name = None,
    area: AreaName = None,
    agent: Agent = None,
    lang: Language = None,
    detach: Detach = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Turn an idea into a spec, a plan, and task folders that `orch` can run."""

    modes = {"interview": interview, "direct": direct, "consensus": consensus, "review": review}
    if len(chosen := [mode for mode, is_chosen in modes.items() if is_chosen]) > 1:
        raise UserError("--interview, --direct, --consensus and --review exclude each other", hint="pass one")
    if (direct or interview) and (architect or critic):
        raise UserError("only --consensus asks an architect and a critic", hint="pass that instead")
    if review and (answers or architect or deliberate or interactive):
        raise UserError(
            "--review only asks the critic",
            hint="leave out --answers, --architect, --deliberate and --interactive",
        )
    flags: dict[str, object] = {
        "sheet": answers and _sheet(answers),
        "mode": next(iter(chosen), "consensus" if deliberate or interactive or architect or critic else None),
        "reviewed": _text_of(review) if review else None,
        "deliberate": deliberate or None,
        "interactive": interactive or None,
        "architect": architect,
        "critic": critic,
        "threshold": threshold,
        "language": lang,
        "area": area,
    }
    workspace = current_workspace()
    if review:
        folder = ProjectFolder.named(workspace, name) if name else ProjectFolder.of_review(workspace, review)
        idea = str(review)
    else:
        folder, idea = find_project(workspace, idea or "", name)
    overrides = Overrides(agent=agent)
    command = ProjectCommand(
        "review" if review else "plan", workspace, folder, idea, overrides, detach, as_json
    )
    if cancel:
        command.cancel()
    else:
        command.run(flags, fresh=resume == "fresh")


def autopilot(
    idea: Annotated[str, typer.Argument(metavar="IDEA", help=_IDEA_HELP)],
    answers: Answers = None,
    guidance: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[CHILD=]TEXT",
            help="Words for the workers of failed tasks, which are retried. Repeatable.",
        ),
    ] = None,
    threshold: Threshold = None,
    deliberate: Deliberate = False,
    architect: Architect = None,
    critic: Critic = None,
    execution: Annotated[
        Literal["ralph", "team"] | None,
        typer.Option("--exec", help="`ralph`: one lane. `team`: parallel lanes. Default: by the plan."),
    ] = None,
    max_qa_cycles: Annotated[
        int | None,
        typer.Option(min=1, max=100, metavar="N", help="Stop after so many cycles of QA. Default: 5."),
    ] = None,
    full_validation: Annotated[
        bool, typer.Option("--full-validation", help="Add the critic, the verifier and the advisors.")
    ] = False,
    skip_qa: Annotated[
        bool | None, typer.Option(help="Leave out QA, or make up for it.", rich_help_panel=_SKIPPING)
    ] = None,
    skip_validation: Annotated[
        bool | None, typer.Option(help="The same for validation.", rich_help_panel=_SKIPPING)
    ] = None,
    pause_after: Annotated[
        list[Pause] | None,
        typer.Option(metavar="spec|plan", help="Wait there, so that you can edit it. Repeatable."),
    ] = None,
    resume: Resume = "auto",
    accept_plan: Annotated[
        bool, typer.Option("--accept-plan", help="Run a plan that is not agreed on.")
    ] = False,
    no_prompt: Annotated[bool, typer.Option("--no-prompt", help="Go on from earlier work unasked.")] = False,
    cancel: Cancel = False,
    name: Name = None,
    area: AreaName = None,
    agent: Agent = None,
    lanes: Lanes = None,
    base: Base = None,
    until: Until = None,
    cluster: ClusterAddress = None,
    allow_red_base: AllowRedBase = False,
    lang: Language = None,
    detach: Detach = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Take an idea through intake, planning, execution, QA and validation, to a branch."""

    if full_validation and skip_validation:
        raise UserError("--full-validation and --skip-validation exclude each other", hint="pass one")
    if accept_plan and resume == "fresh":
        raise UserError("--accept-plan and `--resume fresh` exclude each other", hint="pass one")
    flags: dict[str, object] = {
        "mode": "autopilot",
        "sheet": answers and _sheet(answers),
        "threshold": threshold,
        "deliberate": deliberate or None,
        "architect": architect,
        "critic": critic,
        "execution": execution,
        "max_qa_cycles": max_qa_cycles,
        "full_validation": full_validation or None,
        "skip_qa": skip_qa,
        "skip_validation": False if full_validation else skip_validation,
        "pause_after": tuple(each.value for each in pause_after) if pause_after else None,
        "accepts_plan": accept_plan or None,
        "language": lang,
        "area": area,
        "base": base,
    }
    workspace = current_workspace()
    overrides = Overrides(
        lanes=lanes, agent=agent, until=until, cluster=cluster, allow_red_base=allow_red_base or None
    )
    folder, idea = find_project(workspace, idea, name)
    command = ProjectCommand("autopilot", workspace, folder, idea, overrides, detach, as_json, not no_prompt)
    if cancel:
        command.cancel()
    else:
        command.run(flags, fresh=resume == "fresh", guidance=guidance or ())


def _sheet(file: Path) -> object:

    if not (workspace := current_workspace()).definition:
        raise UserError("--answers is for the interview in a workspace", hint="put them into the idea")
    return read_sheet(file, workspace.repositories())


def _text_of(plan: Path) -> str:

    if not (text := redacted(read_text(plan)).strip()):
        raise UserError(f"{plan} is empty", hint="name a file that holds a plan")
    return text
