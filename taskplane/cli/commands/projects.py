"""`taskplane plan` and `taskplane autopilot`, which start or resume a project from an idea."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from taskplane.cli.commands.batch import follow_until_stopped, show_and_exit
from taskplane.cli.context import current_workspace, is_interactive, operator, say
from taskplane.cli.options import (
    AllowRedBase,
    AsJson,
    Base,
    ClusterAddress,
    Detach,
    Lanes,
    NoSandbox,
    Until,
    flag,
)
from taskplane.cli.terminal.follow import follow_run
from taskplane.cli.terminal.status import show_idle, show_receipt, show_status
from taskplane.core.events import Overrides
from taskplane.core.state.task import TaskState
from taskplane.operations.projects.launch import AlreadyDone, ProjectFlags, ProjectLauncher, read_answers
from taskplane.operations.requests import Receipt
from taskplane.projects.folder import PLAN, REVIEW, ProjectFolder, find_project
from taskplane.util.errors import UserError, with_details
from taskplane.util.files import read_text
from taskplane.util.redaction import redacted


def _reject_nan(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("nan is not in the range 0<=x<=1.")
    return value


_IDEA_HELP = "What should be built; or the name of a project, to continue it."
Name = Annotated[str | None, Option(metavar="SLUG", help="The project's name. Default: made from the idea.")]
Resume = Annotated[
    Literal["auto", "fresh"], Option(help="`auto` continues from what the project has; `fresh` starts over.")
]
Threshold = Annotated[
    float | None,
    Option(
        min=0,
        max=1,
        metavar="X",
        callback=_reject_nan,
        help="Stop or ask if the idea's ambiguity, from 0 to 1, is above X. Default: 0.2.",
    ),
]
Deliberate = Annotated[bool | None, Option(help="Add a pre-mortem and a wider test plan.")]
Architect = Annotated[str | None, Option(metavar="AGENT", help="Another agent as the architect.")]
Critic = Annotated[str | None, Option(metavar="AGENT", help="Another agent as the critic.")]
Agent = Annotated[str | None, Option(metavar="NAME", help="The agent for roles that name none.")]
Language = Annotated[
    str | None, Option(metavar="LANGUAGE", help="The language of the spec, the plan and the findings.")
]
ProjectArea = Annotated[
    str | None, Option(metavar="NAME", help="The area for the tasks. Default: the first.")
]
AnswersFile = Annotated[
    Path | None,
    Option(metavar="FILE", exists=True, dir_okay=False, help="In a workspace: the interview's answers."),
]
Cancel = Annotated[bool, flag("--cancel", "Stop the project, and keep its progress.")]


def plan(
    idea: Annotated[str | None, Argument(metavar="IDEA", help=_IDEA_HELP)] = None,
    interview: Annotated[
        bool, flag("--interview", "Read the code first, and then ask you questions.")
    ] = False,
    direct: Annotated[bool, flag("--direct", "Ask no questions, and stop if the idea is vague.")] = False,
    consensus: Annotated[
        bool, flag("--consensus", "Revise the plan until an architect and a critic approve it.")
    ] = False,
    review: Annotated[
        Path | None, Option(metavar="FILE", exists=True, dir_okay=False, help="Only review the plan in FILE.")
    ] = None,
    interactive: Annotated[
        bool, flag("--interactive", "Ask for your approval after the first draft, and at the end.")
    ] = False,
    answers: AnswersFile = None,
    deliberate: Deliberate = None,
    architect: Architect = None,
    critic: Critic = None,
    threshold: Threshold = None,
    resume: Resume = "auto",
    cancel: Cancel = False,
    name: Name = None,
    area: ProjectArea = None,
    agent: Agent = None,
    lang: Language = None,
    detach: Detach = False,
    _no_sandbox: NoSandbox = False,
    as_json: AsJson = False,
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
    workspace = current_workspace()
    sheet, reviewed = read_answers(workspace, answers), None
    if review and not (reviewed := redacted(read_text(review)).strip()):
        raise UserError(f"{review} is empty", hint="name a file that holds a plan")
    flags: ProjectFlags = {
        "sheet": sheet,
        "mode": next(iter(chosen), None),
        "reviewed": reviewed,
        "deliberate": deliberate,
        "interactive": interactive or None,
        "architect": architect,
        "critic": critic,
        "threshold": threshold,
        "language": lang,
        "area": area,
    }
    if review:
        folder = ProjectFolder.named(workspace, name) if name else ProjectFolder.of_review(workspace, review)
        idea = str(review)
    else:
        folder, idea = find_project(workspace, idea or "", name)
    overrides = Overrides(agent=agent)
    launcher = ProjectLauncher(workspace, operator(), "review" if review else "plan", folder, idea, overrides)
    if cancel:
        follow_until_stopped(launcher.cancel(), as_json)
    else:
        _show_launch(launcher, launcher.launch(flags, fresh=resume == "fresh"), detach, as_json)


def autopilot(
    idea: Annotated[str, Argument(metavar="IDEA", help=_IDEA_HELP)],
    answers: AnswersFile = None,
    guidance: Annotated[
        list[str] | None,
        Option(
            metavar="[CHILD=]TEXT",
            help="A message for failed tasks, which are retried, or for landed ones, which are revised.",
        ),
    ] = None,
    preset: Annotated[
        Literal["standard", "light"] | None,
        Option(help="`light` makes fewer agent calls, for a small change with low risk."),
    ] = None,
    threshold: Threshold = None,
    deliberate: Deliberate = None,
    architect: Architect = None,
    critic: Critic = None,
    execution: Annotated[
        Literal["ralph", "team"] | None,
        Option("--exec", help="`ralph`: one lane. `team`: parallel lanes. Default: by the plan."),
    ] = None,
    max_qa_cycles: Annotated[
        int | None, Option(min=1, max=100, metavar="N", help="Stop after N cycles of QA. Default: 5.")
    ] = None,
    full_validation: Annotated[
        bool | None,
        Option(help="Validate with every role, including performance and docs."),
    ] = None,
    skip_qa: Annotated[bool | None, Option(help="Skip QA, or run QA that was skipped earlier.")] = None,
    skip_validation: Annotated[
        bool | None,
        Option(help="Skip validation, or run validation that was skipped earlier."),
    ] = None,
    pause_after: Annotated[
        list[Literal["spec", "plan"]] | None,
        Option(
            metavar="spec|plan", help="Pause after the spec or the plan, so that you can edit it. Repeatable."
        ),
    ] = None,
    resume: Resume = "auto",
    accept_plan: Annotated[
        bool, flag("--accept-plan", "Run the plan although its reviewers did not approve it.")
    ] = False,
    no_prompt: Annotated[bool, flag("--no-prompt", "Continue from earlier work without asking.")] = False,
    cancel: Cancel = False,
    name: Name = None,
    area: ProjectArea = None,
    agent: Agent = None,
    lanes: Lanes = None,
    base: Base = None,
    until: Until = None,
    cluster: ClusterAddress = None,
    allow_red_base: AllowRedBase = False,
    lang: Language = None,
    detach: Detach = False,
    _no_sandbox: NoSandbox = False,
    as_json: AsJson = False,
) -> None:
    """Take an idea through intake, planning, execution, QA and validation, to a branch."""
    if full_validation and skip_validation:
        raise UserError("--full-validation and --skip-validation exclude each other", hint="pass one")
    if accept_plan and resume == "fresh":
        raise UserError("--accept-plan and `--resume fresh` exclude each other", hint="pass one")
    workspace = current_workspace()
    flags: ProjectFlags = {
        "sheet": read_answers(workspace, answers),
        "preset": preset,
        "threshold": threshold,
        "deliberate": deliberate,
        "architect": architect,
        "critic": critic,
        "execution": execution,
        "max_qa_cycles": max_qa_cycles,
        "full_validation": full_validation,
        "skip_qa": skip_qa,
        "skip_validation": False if full_validation else skip_validation,
        "pause_after": tuple(pause_after) if pause_after else None,
        "accepts_plan": accept_plan or None,
        "language": lang,
        "area": area,
        "base": base,
    }
    overrides = Overrides(
        lanes=lanes, agent=agent, until=until, cluster=cluster, allow_red_base=allow_red_base or None
    )
    folder, idea = find_project(workspace, idea, name)
    can_ask = not (no_prompt or as_json) and is_interactive()
    prompts = _TerminalPrompts() if can_ask else None
    launcher = ProjectLauncher(workspace, operator(), "autopilot", folder, idea, overrides, prompts)
    if cancel:
        follow_until_stopped(launcher.cancel(), as_json)
    else:
        launched = launcher.launch(flags, fresh=resume == "fresh", guidance=guidance or ())
        _show_launch(launcher, launched, detach, as_json)


class _TerminalPrompts:
    def confirm(self, question: str) -> bool:
        return typer.confirm(f"{question} (`n` starts it over)", default=True)

    def guidance_for(self, failed: TaskState) -> str:
        say(with_details(f"{failed.name} has failed:", [failed.reason]))
        return str(typer.prompt(f"Your guidance for {failed.name}, if any", "", show_default=False))


def _show_launch(
    launcher: ProjectLauncher, launched: Receipt | AlreadyDone, detach: bool, as_json: bool
) -> None:
    if isinstance(launched, AlreadyDone):
        if launched.run:
            show_status(launched.run, as_json)
        else:
            show_idle(launcher.folder.display_path(PLAN), as_json)
        return
    if detach:
        show_receipt(launched, as_json)
        return
    follow_run(launched.run, launched.mark, quiet=as_json)
    project = launched.run.fresh_batch().project
    assert project
    ending, wants_text = project.ending, not (as_json or project.request.interactive)
    # The plan or the review is the result only if no tasks came of it.
    is_result = ending and (launcher.kind != "autopilot" or ending.stop == "PHASE2_NO_CONSENSUS")
    if ending and is_result and wants_text and not ending.task_ids:
        say(f"\n{launcher.folder.read(REVIEW if launcher.kind == 'review' else PLAN)}\n")
    show_and_exit(launched.run, as_json)
