"""`taskplane plan` and `taskplane autopilot`."""

import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from taskplane.cli.context import AsJson, Directory
from taskplane.cli.run import Base, Detach, Lanes
from taskplane.errors import UserError

if TYPE_CHECKING:
    from taskplane.batch.commission import Mode
    from taskplane.cli.projects import ProjectCommand


class Pause(StrEnum):
    spec = "spec"
    plan = "plan"


def _is_a_number(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("nan is not in the range 0<=x<=1.")
    return value


_IDEA_HELP = "What should be built; or the name of a project, to go on with it."
Name = Annotated[str | None, typer.Option(metavar="SLUG", help="The project's folder, if not from the idea.")]
Resume = Annotated[
    Literal["auto", "fresh"],
    typer.Option(help="`auto` goes on from what the project has; `fresh` starts over."),
]
Threshold = Annotated[
    float | None,
    typer.Option(min=0, max=1, metavar="X", callback=_is_a_number, help="The most ambiguity. Default: 0.2."),
]
Deliberate = Annotated[bool, typer.Option("--deliberate", help="Add a pre-mortem and a wider test plan.")]
Architect = Annotated[str | None, typer.Option(metavar="AGENT", help="Another agent as the architect.")]
Critic = Annotated[str | None, typer.Option(metavar="AGENT", help="Another agent as the critic.")]
Agent = Annotated[str | None, typer.Option(metavar="NAME", help="The agent for roles that name none.")]
Language = Annotated[str | None, typer.Option(metavar="LANGUAGE", help="That of what the agents write.")]
AreaName = Annotated[str | None, typer.Option(metavar="NAME", help="The tasks' area, if not the first.")]
Cancel = Annotated[bool, typer.Option("--cancel", help="Stop the project, and keep its progress.")]


def plan(
    idea: Annotated[str | None, typer.Argument(metavar="IDEA", help=_IDEA_HELP, show_default=False)] = None,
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
    from taskplane.autopilot.breadth import is_broad
    from taskplane.autopilot.launch import can_go_on, first_stage
    from taskplane.batch.events import Overrides
    from taskplane.cli.projects import ProjectCommand
    from taskplane.cli.session import report_idle

    chosen: dict[Mode, bool] = {"interview": interview, "direct": direct, "consensus": consensus}
    if sum(chosen.values()) + bool(review) > 1:
        raise UserError("--interview, --direct, --consensus and --review exclude each other", hint="pass one")
    flags: dict[str, object] = {"deliberate": deliberate, "interactive": interactive, "threshold": threshold}
    flags |= {"architect": architect, "critic": critic, "language": lang}
    overrides = Overrides(agent=agent)
    if review:
        command, text = _to_review(review, name, detach=detach, as_json=as_json)
        command.start({**flags, "mode": "review", "reviewed": text}, "planning", area, overrides)
        return
    if (direct or interview) and (architect or critic):
        raise UserError("only --consensus asks an architect and a critic", hint="pass that instead")
    mode = next((each for each, is_chosen in chosen.items() if is_chosen), None)
    mode = mode or ("consensus" if deliberate or interactive or architect or critic else None)
    command = ProjectCommand(idea or "", name, detach=detach, as_json=as_json)
    earlier, is_fresh = command.latest(autopilot=False), resume == "fresh" or command.is_new_idea
    if cancel:
        command.cancel(earlier)
        return
    _refuse_beside(command, autopilot=True)
    if earlier and earlier.project and can_go_on(earlier):
        if not is_fresh and mode in (None, earlier.project.commission.mode):
            command.resume(earlier, flags, overrides)
            return
        if earlier.is_unfinished:
            command.abort(earlier, quiet=True)
    if (stage := "intake" if is_fresh else first_stage(command.folder)) == "execution":
        words = f"The project {command.folder.slug} has its plan already"
        if earlier:
            command.report_done(earlier, words)
        else:
            report_idle(as_json, f"{words}; `--resume fresh` starts it over.")
        return
    mode = mode or ("interview" if is_broad(command.idea) else "direct")
    command.start({**flags, "mode": mode}, stage, area, overrides)


def autopilot(
    idea: Annotated[str, typer.Argument(metavar="IDEA", help=_IDEA_HELP, show_default=False)],
    threshold: Threshold = None,
    deliberate: Deliberate = False,
    architect: Architect = None,
    critic: Critic = None,
    execution: Annotated[
        Literal["ralph", "team"] | None, typer.Option("--exec", help="One lane, or parallel lanes.")
    ] = None,
    max_qa_cycles: Annotated[
        int | None, typer.Option(min=1, max=100, metavar="N", help="Default: 5.")
    ] = None,
    full_validation: Annotated[
        bool, typer.Option("--full-validation", help="Add the critic, the verifier and the advisors.")
    ] = False,
    skip_qa: Annotated[bool, typer.Option("--skip-qa", help="Leave out phase 4.")] = False,
    skip_validation: Annotated[bool, typer.Option("--skip-validation", help="Leave out phase 5.")] = False,
    pause_after: Annotated[list[Pause] | None, typer.Option(help="Wait for you there. Repeatable.")] = None,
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
    lang: Language = None,
    detach: Detach = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Take an idea through intake, planning, execution, QA and validation, to a branch."""
    from taskplane.autopilot.launch import can_go_on, first_stage
    from taskplane.batch.events import Overrides
    from taskplane.cli.projects import ProjectCommand

    if full_validation and skip_validation:
        raise UserError("--full-validation and --skip-validation exclude each other", hint="pass one")
    if accept_plan and resume == "fresh":
        raise UserError("--accept-plan and `--resume fresh` exclude each other", hint="pass one")
    flags: dict[str, object] = {
        "threshold": threshold,
        "deliberate": deliberate,
        "architect": architect,
        "critic": critic,
        "execution": execution,
        "max_qa_cycles": max_qa_cycles,
        "full_validation": full_validation,
        "skip_qa": skip_qa,
        "skip_validation": skip_validation,
        "pause_after": tuple(each.value for each in pause_after or ()),
        "language": lang,
    }
    command, overrides = (
        ProjectCommand(idea, name, detach=detach, as_json=as_json),
        Overrides(lanes=lanes, agent=agent),
    )
    earlier, slug = command.latest(autopilot=True), command.folder.slug
    if cancel:
        command.cancel(earlier)
        return
    _refuse_beside(command, autopilot=False)
    is_fresh = resume == "fresh" or command.is_new_idea
    if earlier and earlier.project and not is_fresh and not base:
        if can_go_on(earlier) and command.is_latest_batch(earlier):
            if no_prompt or command.agrees(f"Go on with {slug} from its {earlier.project.stage}?"):
                command.resume(earlier, flags, overrides)
                return
            is_fresh = True
        elif earlier.phase == "completed" and command.has_result(earlier):
            command.report_done(earlier, f"The project {slug} is complete")
            return
    stage = "intake" if is_fresh else first_stage(command.folder, accept_plan=accept_plan)
    found = "plan" if stage == "execution" else "spec"
    if stage != "intake" and not (
        no_prompt or accept_plan or command.agrees(f"Go on with {slug} from its {found}?")
    ):
        stage = "intake"
    command.start({**flags, "mode": "autopilot"}, stage, area, overrides, base)


def _to_review(file: Path, name: str | None, *, detach: bool, as_json: bool) -> "tuple[ProjectCommand, str]":
    """A project's own plan is reviewed in that project's folder."""
    from taskplane.batch.commission import PROJECTS
    from taskplane.cli.projects import ProjectCommand
    from taskplane.files import read_text
    from taskplane.redaction import redacted

    if not (text := redacted(read_text(file)).strip()):
        raise UserError(f"{file} is empty", hint="name a file that holds a plan")
    home = file.resolve().parent
    own = home.name if home.parent.match(PROJECTS) else f"review {file.stem}"
    return ProjectCommand(str(file), name or own, detach=detach, as_json=as_json), text


def _refuse_beside(command: "ProjectCommand", *, autopilot: bool) -> None:
    """Two runs would write over each other's files."""
    other, slug = command.latest(autopilot=autopilot), command.folder.slug
    is_handing_over = other and other.project and other.project.is_handing_over
    if other and other.is_unfinished and not is_handing_over:
        its = f"taskplane {'autopilot' if autopilot else 'plan'} {slug}"
        raise UserError(
            f"the project {slug} is not finished with run {other.id}",
            hint=f"go on with `{its}`, or end that with `{its} --cancel`",
        )
