"""What an agent is to do, and the request that this becomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from taskplane.agents.adapters.base import SHELL, AgentChoice, AgentRequest, RepoRoots, ResumePoint
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.adapters.shell import SCRIPT_VARIABLE, ShellScript
from taskplane.agents.prompts import render_prompt
from taskplane.agents.roles import WORKER, Role
from taskplane.agents.selection import RoleAssignment
from taskplane.core.events import CallTrace, Commits
from taskplane.core.state.task import OperatorMessage
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.calls.prompt_context import project_facts
from taskplane.runner.job import TaskJob
from taskplane.tasks.task import Step


@dataclass(frozen=True)
class CallSpec:
    role: Role
    seat: RoleAssignment
    repo: str  # The call starts in its worktree.
    facts: Mapping[str, object]  # For the role's template.
    steps: Sequence[Step] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    previous: CallTrace | None = None  # The call that this one goes on from.
    judged: Commits | None = None  # What lies before a judge.
    template: str | None = None  # If not the role's own.


def request_for(
    bench: AttemptContext, brief: CallSpec, agent: AgentChoice, news: list[OperatorMessage]
) -> AgentRequest:
    """`news` are the operator's messages that the worker has not had yet."""
    job, role, previous, site = bench.job, brief.role, brief.previous, bench.sites[brief.repo]
    # Elsewhere, the paths that the conversation holds would lead into another worktree.
    resume = (
        ResumePoint(previous.conversation, previous.usage)
        if previous
        and previous.conversation
        and (previous.agent, previous.lane, previous.repo) == (agent.name, job.lane, brief.repo)
        and previous.node == bench.lane.node
        else None
    )
    scratch = bench.lane.scratch(job)
    scratch.mkdir(parents=True, exist_ok=True)
    result_file(bench).unlink(missing_ok=True)
    environment = _environment(bench, brief)
    if agent.protocol == SHELL:
        environment[SCRIPT_VARIABLE] = str(_write_script(bench, brief))
    prompt = render_prompt(
        role,
        brief.template or role.name,
        task=job.task if isinstance(job, TaskJob) else None,
        steps=brief.steps,
        workdir=site.workdir,
        task_dir=bench.lane.task_dir(job) if isinstance(job, TaskJob) else None,
        here=bench.whereabouts.redirect,
        port=int(environment["TASKPLANE_PORT"]),
        guidance=brief.seat.guidance,
        messages=news if resume and role is WORKER else bench.orders().messages,
        previous=previous if previous and previous.repo == brief.repo else None,
        resumed=bool(resume),
        result_file=result_file(bench) if adapter_for(agent.protocol).answers_in_file else None,
        **project_facts(bench, brief.repo),
        **brief.facts,
    )
    others = [tree.worktree.path for repo, tree in bench.offered.items() if repo != brief.repo]
    return AgentRequest(
        choice=agent,
        prompt=prompt,
        workdir=site.workdir,
        other_dirs=(*others, *filter(None, [bench.sites.links])),
        roots=RepoRoots(site.worktree.original.main_folder, site.worktree.repository.root),
        scratch=scratch,
        environment=environment,
        read_only=role.is_read_only,
        resume=resume,
    )


def _environment(bench: AttemptContext, brief: CallSpec) -> dict[str, str]:
    site = bench.sites[brief.repo]
    own = {
        "TASKPLANE_ROLE": brief.role.name,
        "TASKPLANE_STEPS": " ".join(str(step.number) for step in brief.steps),
        "TASKPLANE_RESULT": str(result_file(bench)),
    }
    return {**site.full_environment(), **bench.variables, **own, **brief.variables}


def _write_script(bench: AttemptContext, brief: CallSpec) -> Path:
    asked = tuple(
        step.model_copy(update={"scripts": tuple(map(bench.whereabouts.redirect, step.scripts))})
        for step in brief.steps
    )
    file = bench.lane.scratch(bench.job) / "script.json"
    steps = bench.job.task.steps if isinstance(bench.job, TaskJob) else ()
    file.write_text(ShellScript(steps=steps, asked=asked).model_dump_json(), encoding="utf-8")
    return file


def result_file(bench: AttemptContext) -> Path:
    return bench.lane.scratch(bench.job) / "result.json"
