"""Extensions: what their outcome is, and those that run in a child's lane once it has passed its test."""

from collections.abc import Collection
from pathlib import Path

from taskplane.agents.roles import extension_role
from taskplane.core.crossrepo.spec import Child
from taskplane.core.events import ExtensionReported
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.request import Consultation, ExtensionResult
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.read_only_call import ask_judge, patch_facts
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.job import WorkerJob
from taskplane.runner.roles.worker.acceptance_run import leaving_no_trace, run_command
from taskplane.settings.models.features import ExtensionPoint
from taskplane.util.errors import UserError, describe
from taskplane.worktrees.shell import CommandRun

ExtensionOutcome = tuple[bool, str]  # Whether it has failed, and what it says.


def extension_seat(name: str) -> str:
    return f"extension {name}"


def extension_variables(point: ExtensionPoint, project_folder: Path, child: str) -> dict[str, str]:
    return {"TASKPLANE_GOAL": point, "TASKPLANE_PROJECT_DIR": str(project_folder), "TASKPLANE_CHILD": child}


def outcome_of(run: CommandRun) -> ExtensionOutcome:
    return run.exit_code != 0, str(run) if run.exit_code != 0 else run.output.strip()


def run_post_test(bench: AttemptContext[WorkerJob], caller: RetryingCaller, done: Collection[str]) -> None:
    job, child = bench.job, bench.job.project.child
    assert child
    variables = extension_variables("post-test", bench.lane.root / job.project.folder, child.name)
    for name, extension in job.config.extensions_at("post-test").items():
        if name in done:
            continue
        bench.commit("checkpoint for the extensions")
        with leaving_no_trace(bench, bench.heads()):
            try:
                has_failed, text = (
                    outcome_of(run_command(bench, child.repo, extension.command, variables))
                    if extension.command
                    else _ask(bench, caller, child, name, variables)
                )
            except (UserError, OSError) as error:
                has_failed, text = True, describe(error)
        advisory = ExtensionResult(
            name=name, point="post-test", child=child.name, has_failed=has_failed, text=text
        )
        bench.transcript.note(f"The extension {advisory}")
        bench.report(ExtensionReported, advisory=advisory)


def _ask(
    bench: AttemptContext[WorkerJob],
    caller: RetryingCaller,
    child: Child,
    name: str,
    variables: dict[str, str],
) -> ExtensionOutcome:
    job, role = bench.job, extension_role(bench.job.config.extensions[name].role)
    if not (seat := job.seats.get(extension_seat(name))):
        return True, f"there is no role {role.name}, or its agent is unknown"
    title, matter = f"Advise on {child.name}, which has passed its test", {"The spec": job.project.spec}
    asked = Consultation(id=name, key=name, role=role.name, goal="post-test", title=title, matter=matter)
    changes = patch_facts(bench, {repo: tree.fork() for repo, tree in bench.trees.items()})
    facts = {"asked": asked, "roster": "", **changes}
    brief = CallSpec(
        role, seat, child.repo, facts, (), variables, judged=bench.heads(), template="consultation"
    )
    try:
        ruling = ask_judge(bench, caller, brief, Verdict)
    except AttemptAborted as setback:
        if setback.outcome in ("stopped", "lost_worktree"):
            raise
        return True, str(setback)
    return not ruling.answer, str(ruling.answer or ruling.complaint)
