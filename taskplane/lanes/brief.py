"""What an agent is to do, and the request that this becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from taskplane.agents.prompts import answer_schema, render_prompt
from taskplane.agents.protocol import AgentChoice, Request, Resume
from taskplane.agents.registry import adapter_for
from taskplane.agents.roles import WORKER, Role
from taskplane.agents.staffing import Seat
from taskplane.batch.events import Trace
from taskplane.batch.task_state import Message
from taskplane.lanes.bench import Bench


@dataclass(frozen=True)
class Brief:
    role: Role
    seat: Seat
    facts: Mapping[str, object]  # For the role's template.
    variables: Mapping[str, str] = field(default_factory=dict)
    previous: Trace | None = None  # The call that this one goes on from.
    judged: str | None = None  # The commit before a judge.


def request_for(bench: Bench, brief: Brief, agent: AgentChoice, news: list[Message]) -> Request:
    """`news` are the operator's messages that the worker has not had yet."""
    job, role, previous, environment = bench.job, brief.role, brief.previous, bench.site.environment()
    # In another lane, the paths that the conversation holds would lead into somebody else's worktree.
    resume = (
        Resume(previous.conversation, previous.usage)
        if previous and previous.conversation and (previous.agent, previous.lane) == (agent.name, job.lane)
        else None
    )
    scratch = bench.lane.scratch(job)
    scratch.mkdir(parents=True, exist_ok=True)
    result_file(bench).unlink(missing_ok=True)
    settings, checks = job.config.task_runner, job.config.verify_commands
    contexts = (area.context for area in job.areas.values())
    prompt = render_prompt(
        role,
        task=job.task,
        workdir=bench.site.workdir,
        task_dir=bench.task_dir,
        here=bench.whereabouts.redirect,
        port=int(environment["TASKPLANE_PORT"]),
        checks=checks,
        other_commands={name: run for name, run in settings.testing.commands.items() if run not in checks},
        known_failures=job.known_failures,
        background=next((file for file in contexts if (bench.site.workdir / file).is_file()), None),
        standards=job.standards,
        reference_docs=settings.reference_docs,
        never_load=settings.never_load,
        guidance=brief.seat.guidance,
        messages=news if resume and role is WORKER else bench.orders().messages,
        previous=previous,
        resumed=bool(resume),
        result_file=result_file(bench) if adapter_for(agent.protocol).answers_in_file else None,
        **brief.facts,
    )
    own = {
        "TASKPLANE_ROLE": role.name,
        "TASKPLANE_RESULT": str(result_file(bench)),
        "TASKPLANE_WORKTREE": str(bench.whereabouts.lane),
        "TASKPLANE_CHECKOUT": str(bench.whereabouts.checkout),
    }
    return Request(
        choice=agent,
        prompt=prompt,
        workdir=bench.site.workdir,
        scratch=scratch,
        environment={**environment, **bench.variables, **own, **brief.variables},
        read_only=role.is_judge,
        schema=answer_schema(role) if role.is_judge else None,
        resume=resume,
    )


def result_file(bench: Bench) -> Path:
    return bench.lane.scratch(bench.job) / "result.json"
