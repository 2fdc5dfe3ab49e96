"""What an agent is asked to do, and how that becomes a request with a prompt and an environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from taskplane.agents.access import sandbox_for_agent
from taskplane.agents.adapters.base import SHELL, AgentChoice, AgentRequest, RepoRoots, ResumePoint
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.adapters.shell import SCRIPT_VARIABLE, ShellScript
from taskplane.agents.prompts import render_prompt
from taskplane.agents.roles import WORKER, Role
from taskplane.agents.selection import RoleAssignment
from taskplane.checks.excerpt import failure_digest
from taskplane.core.events import CallTrace, Commits
from taskplane.core.state.task import OperatorMessage
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.job import TaskJob
from taskplane.tasks.context_file import has_background
from taskplane.tasks.task import Step
from taskplane.util.files import write_anew


@dataclass(frozen=True)
class CallSpec:
    role: Role
    assignment: RoleAssignment
    repo: str  # The call starts in this repository's worktree.
    facts: Mapping[str, object]  # The template's variables.
    steps: Sequence[Step] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    previous: CallTrace | None = None  # The call that this one continues.
    commits: Commits | None = None  # What a read-only agent is shown, and must leave unchanged.
    template: str | None = None  # By default, the role's own template is used.
    unused_fields: tuple[str, ...] = ()  # The fields of the role's answer that the prompt does not ask for.


def build_request(
    ctx: AttemptContext, spec: CallSpec, agent: AgentChoice, new_messages: list[OperatorMessage]
) -> AgentRequest:
    """Build a call's request. `new_messages` are those from the operator that the worker has not had."""
    job, role, previous, shell = ctx.job, spec.role, spec.previous, ctx.shells[spec.repo]
    resume = None
    if previous and previous.conversation:
        # In any other place, the paths in the conversation would lead into another worktree.
        place = (agent.name, job.lane, ctx.lane.node, spec.repo)
        if (previous.agent, previous.lane, previous.node, previous.repo) == place:
            resume = ResumePoint(previous.conversation, previous.usage)
    scratch = ctx.lane.scratch_dir(job)
    scratch.mkdir(parents=True, exist_ok=True)
    result_file(ctx).unlink(missing_ok=True)
    call_variables = {
        "TASKPLANE_ROLE": role.name,
        "TASKPLANE_STEPS": " ".join(str(step.number) for step in spec.steps),
        "TASKPLANE_RESULT": str(result_file(ctx)),
    }
    environment = {**shell.full_environment(), **ctx.variables, **call_variables, **spec.variables}
    if agent.protocol == SHELL:
        environment[SCRIPT_VARIABLE] = str(_write_script(ctx, spec))
    prompt = render_prompt(
        role,
        spec.template or role.name,
        spec.unused_fields,
        task=job.task if isinstance(job, TaskJob) else None,
        steps=spec.steps,
        workdir=shell.workdir,
        task_dir=ctx.lane.task_dir(job) if isinstance(job, TaskJob) else None,
        here=ctx.path_rewriter.redirect,
        port=int(environment["TASKPLANE_PORT"]),
        guidance=spec.assignment.guidance,
        messages=new_messages if resume and role is WORKER else ctx.live_settings().messages,
        new_messages=new_messages,
        previous=previous if previous and previous.repo == spec.repo else None,
        resumed=bool(resume),
        result_file=result_file(ctx) if adapter_for(agent.protocol).answers_in_file else None,
        **project_facts(ctx, spec.repo),
        **spec.facts,
    )
    others = [repo.worktree.path for repo_id, repo in ctx.all_repos.items() if repo_id != spec.repo]
    sandbox = sandbox_for_agent(ctx.sandbox, agent, environment)
    if role.is_read_only or adapter_for(agent.protocol).only_reads(agent):
        sandbox = sandbox.read_only()
    return AgentRequest(
        choice=agent,
        prompt=prompt,
        workdir=shell.workdir,
        other_dirs=(*others, *filter(None, [ctx.shells.links])),
        roots=RepoRoots(shell.worktree.original.main_folder, shell.worktree.repository.root),
        scratch=scratch,
        environment=environment,
        read_only=role.is_read_only,
        resume=resume,
        sandbox=sandbox,
    )


def _write_script(ctx: AttemptContext, spec: CallSpec) -> Path:
    asked = tuple(
        step.model_copy(update={"scripts": tuple(map(ctx.path_rewriter.redirect, step.scripts))})
        for step in spec.steps
    )
    file = ctx.lane.scratch_dir(ctx.job) / "script.json"
    steps = ctx.job.task.steps if isinstance(ctx.job, TaskJob) else ()
    write_anew(file, ShellScript(steps=steps, asked=asked).model_dump_json())
    return file


def result_file(ctx: AttemptContext) -> Path:
    return ctx.lane.scratch_dir(ctx.job) / "result.json"


@dataclass(frozen=True)
class RepoContext:
    """A repository of the workspace, as a task sees it."""

    id: str
    folder: Path | None  # The task's worktree of the repository, if it has one.
    is_worked_in: bool
    has_task_folder: bool
    checks: tuple[str, ...]


def project_facts(ctx: AttemptContext, repo: str) -> dict[str, object]:
    """Return what every role is told about the project: its checks, standards and repositories."""
    job = ctx.job
    settings, checks, standards = job.config.task_runner, job.config.checks_in(repo), job.standards
    shared = job.config.test_commands_in(repo)
    contexts = (_locate(ctx, area.context) for area in job.areas.values() if area.context)
    return {
        "repo": repo,
        "members": [_repo_context(ctx, id) for id in job.tips] if job.placement.is_workspace else [],
        "checks": checks,
        "other_commands": {name: run for name, run in shared.items() if run not in checks},
        "known_failures": job.known_failures,
        "background": next(
            (file for file in contexts if has_background(ctx.shells[repo].workdir / file)), None
        ),
        "digest": failure_digest,
        "standards": standards.model_copy(update={"docs": [_locate(ctx, doc) for doc in standards.docs]}),
        "reference_docs": {topic: _locate(ctx, file) for topic, file in settings.reference_docs.items()},
        "spec": job.project.spec,
        "child": job.project.child,
        "contracts": ctx.live_settings().contracts,
        "contract_tests": job.project.contract_tests,
        "settled": job.project.settled,
        "never_load": settings.never_load,
        "is_sandboxed": ctx.sandbox.is_on,
    }


def _repo_context(ctx: AttemptContext, id: str) -> RepoContext:
    is_worked_in = id in ctx.job.subject.repos
    folder = ctx.shells[id].worktree.path if id in ctx.all_repos else None
    checks = ctx.job.config.checks_in(id) if is_worked_in else ()
    return RepoContext(id, folder, is_worked_in, id == ctx.job.placement.repo, checks)


def _locate(ctx: AttemptContext, path: str) -> str:
    """Point a path from a workspace's root into the lane. Any other path is relative to the repository."""
    if ctx.job.placement.is_workspace and (file := ctx.lane.root / path).exists():
        return ctx.path_rewriter.redirect(str(file))
    return path
