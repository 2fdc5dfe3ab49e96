"""Letting the operator do a worker's call by hand, in the lane's own pane and sandbox."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

from taskplane.agents.adapters.base import AgentRequest
from taskplane.agents.adapters.registry import adapter_for
from taskplane.core import events as e
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.calls.call import CallResult
from taskplane.runner.calls.call_spec import CallSpec, build_request
from taskplane.runner.output import pane
from taskplane.util import processes
from taskplane.util.clock import awake

# Short lines: when the operator attaches, tmux would rewrap a long one and scroll its start out of sight.
_GREETING = "You are in the lane of {id}.\nExit to hand it back; the task then continues.\n"


def work_by_hand(ctx: AttemptContext, spec: CallSpec, wish: e.TakeOverRequested) -> CallResult:
    """Open the agent's own session, or a shell if it has none, and return once the operator exits."""
    agent, started = spec.assignment.agent, awake()
    request = build_request(ctx, spec, agent, [])
    adapter = adapter_for(agent.protocol)(request, lambda _: None)
    launch = adapter.take_over_launch() if wish.tool == "agent" else None
    argv = [*agent.argv, *launch.arguments] if launch else [request.environment.get("SHELL") or "sh"]
    ctx.transcript.note("The operator has taken over.")
    try:
        with pane.lent() as terminal:
            ctx.note_take_over(wish)
            print(_GREETING.format(id=ctx.job.id), flush=True)
            variables = terminal | (dict(launch.environment) if launch else {})
            _run_in_foreground(request, argv, variables, f"{ctx.lane.slot}.call")
    except OSError as error:
        ctx.transcript.note(f"Cannot start {argv[0]}: {error.strerror}")
    ctx.remove_links()
    ctx.report(e.HandedBack)
    ctx.transcript.note("The operator has handed the lane back.")
    return CallResult(
        agent=agent,
        seconds=round(awake() - started, 3),
        tool_calls=0,
        failure=None,
        stop_reason="take_over",
        answer=None,
        trace=spec.previous,
        resumed=False,
        last_output="",
    )


def _run_in_foreground(
    request: AgentRequest, argv: Sequence[str], variables: Mapping[str, str], owner: str
) -> None:
    sandbox, folder, services = request.sandbox, request.workdir, processes.own_children()
    environment = sandbox.environment(request.environment, folder) | dict(variables)
    environment |= {"PWD": str(folder), processes.OWNER_VARIABLE: owner}
    command = sandbox.command(argv, folder, environment)
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=1, process_group=0) as process:
        try:
            _give_terminal_to(process.pid)
            os.killpg(process.pid, signal.SIGCONT)  # It may have been stopped for reading too early.
            while os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]):
                os.killpg(process.pid, signal.SIGCONT)  # After Ctrl-Z, no shell is there to continue it.
        finally:
            processes.end_processes(owner, processes.own_children() - services)
            _give_terminal_to(os.getpgrp())


def _give_terminal_to(group: int) -> None:
    before = signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # It would stop a process in the background.
    try:
        os.tcsetpgrp(0, group)
    finally:
        signal.signal(signal.SIGTTOU, before)
