"""Running a child's post-test extensions in its lane, and the helpers that all extensions share."""

from collections.abc import Collection
from pathlib import Path

from taskplane.agents.roles import extension_role
from taskplane.core.crossrepo.spec import Child
from taskplane.core.events import ExtensionReported
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.request import Consultation, ExtensionResult
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.read_only_call import ask_read_only, patch_facts
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.job import WorkerJob
from taskplane.runner.roles.worker.acceptance_run import discarding_changes
from taskplane.settings.models.features import ExtensionPoint
from taskplane.util.errors import UserError, describe
from taskplane.worktrees.shell import CommandRun

ExtensionOutcome = tuple[bool, str]  # Whether the extension failed, and its output.


def extension_assignment_key(name: str) -> str:
    return f"extension {name}"


def extension_variables(point: ExtensionPoint, project_folder: Path, child: str) -> dict[str, str]:
    return {"TASKPLANE_GOAL": point, "TASKPLANE_PROJECT_DIR": str(project_folder), "TASKPLANE_CHILD": child}


def extension_outcome(run: CommandRun) -> ExtensionOutcome:
    return run.exit_code != 0, str(run) if run.exit_code != 0 else run.output.strip()


def run_post_test(ctx: AttemptContext[WorkerJob], caller: RetryingCaller, done: Collection[str]) -> None:
    job, child = ctx.job, ctx.job.project.child
    assert child
    variables = extension_variables("post-test", ctx.lane.root / job.project.folder, child.name)
    for name, extension in job.config.extensions_at("post-test").items():
        if name in done:
            continue
        ctx.commit("checkpoint for the extensions")
        with discarding_changes(ctx, ctx.heads()):
            try:
                if extension.command:
                    has_failed, text = _run_command(ctx, child.repo, extension.command, variables)
                else:
                    has_failed, text = _ask(ctx, caller, child, name, variables)
            except (UserError, OSError) as error:
                has_failed, text = True, describe(error)
        advisory = ExtensionResult(
            name=name, point="post-test", child=child.name, has_failed=has_failed, text=text
        )
        ctx.transcript.note(f"The extension {advisory}")
        ctx.report(ExtensionReported, advisory=advisory)


def _run_command(
    ctx: AttemptContext[WorkerJob], repo: str, command: str, variables: dict[str, str]
) -> ExtensionOutcome:
    shell, log = ctx.shells[repo], ctx.lane.checks_log(ctx.job.id)
    try:
        return extension_outcome(shell.run(command, "check", ctx.job.config, log, ctx.variables | variables))
    finally:
        shell.end_background_processes("check")


def _ask(
    ctx: AttemptContext[WorkerJob], caller: RetryingCaller, child: Child, name: str, variables: dict[str, str]
) -> ExtensionOutcome:
    job, role = ctx.job, extension_role(ctx.job.config.extensions[name].role)
    if not (assignment := job.seats.get(extension_assignment_key(name))):
        return True, f"there is no role {role.name}, or its agent is unknown"
    title, matter = f"Advise on {child.name}, which has passed its test", {"The spec": job.project.spec}
    asked = Consultation(id=name, key=name, role=role.name, goal="post-test", title=title, matter=matter)
    facts = {"asked": asked, "roster": "", **patch_facts(ctx, ctx.fork_points())}
    spec = CallSpec(
        role, assignment, child.repo, facts, (), variables, commits=ctx.heads(), template="consultation"
    )
    try:
        reply = ask_read_only(ctx, caller, spec, Verdict)
    except AttemptAborted as aborted:
        if aborted.outcome in ("stopped", "lost_worktree"):
            raise
        return True, str(aborted)
    return not reply.answer, str(reply.answer or reply.problem)
