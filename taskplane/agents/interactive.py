"""Lets the operator talk to an agent: either one question, or a session in the agent's own CLI."""

import os
import signal
import uuid
from collections import deque
from typing import NoReturn

from taskplane.agents.adapters.base import AgentRequest
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.events import AgentAnswer, AgentEvent, AgentFailure, AgentText
from taskplane.agents.process import AgentProcess
from taskplane.util.clock import awake
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted

ANSWER_MINUTES = 10
_EXIT_SECONDS = 5
_POLL_SECONDS = 0.1
_TAIL_LINES, _TAIL_LENGTH = 10, 2000


class _Reply:
    def __init__(self) -> None:
        self.answer = ""
        self.failure: AgentFailure | None = None
        self._recent: deque[str] = deque(maxlen=_TAIL_LINES)

    def record(self, event: AgentEvent) -> None:
        match event:
            case AgentText(text):
                self._recent.append(text)
            case AgentAnswer(text):
                self.answer = text
            case AgentFailure():
                self.failure = self.failure or event

    def tail(self) -> str:
        return redacted("\n".join(self._recent))[-_TAIL_LENGTH:]


def ask_agent(request: AgentRequest) -> str:
    """Return the agent's answer to the request's prompt, and end every process that the call started."""
    reply = _Reply()
    adapter = adapter_for(request.choice.protocol)(request, reply.record)
    # Signals are only recorded: an exception while the agent starts or stops would leave it running.
    interruptions: list[int] = []
    for signal_number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda number, _: interruptions.append(number))
    process = AgentProcess(adapter, f"question_{uuid.uuid4().hex}")
    deadline = awake() + ANSWER_MINUTES * 60
    try:
        while not (process.wait(_POLL_SECONDS) or reply.failure or interruptions):
            if adapter.two_way and adapter.succeeded:
                process.wait(_EXIT_SECONDS)  # Some agents stay on after their input has ended.
                break
            if awake() > deadline:
                reply.record(AgentFailure(f"it gave no answer in {ANSWER_MINUTES} minutes"))
    finally:
        code = process.close()
    if interruptions:
        raise KeyboardInterrupt
    name, hint = request.choice.name, "ask again, or ask another agent with `--agent NAME`"
    if failure := reply.failure:
        problem = f"failed: {redacted(failure.message)}"
        if failure.fault == "login":
            hint = adapter.login_hint
        elif failure.fault == "other":
            problem += f"\n{reply.tail()}"
    elif code and not adapter.succeeded:
        problem = f"exited with status {code}\n{reply.tail()}"
    elif answer := redacted(reply.answer).strip():
        return answer
    else:
        problem = "gave no answer"
    raise UserError(f"{name} {problem}".strip(), hint=hint, exit_code=1)


def open_session(request: AgentRequest) -> NoReturn:
    """Replace this process with the agent's CLI, which gets the request's prompt as its briefing."""
    assert request.server
    choice, briefing = request.choice, request.scratch / "briefing.md"
    briefing.write_text(request.prompt, encoding="utf-8", errors="replace")
    adapter = adapter_for(choice.protocol)(request, lambda _: None)
    if not (launch := adapter.interactive_launch(request.server, briefing)):
        raise UserError(
            f"agent {choice.name} has no interactive form that Taskplane can open",
            hint='ask it with `taskplane supervisor "QUESTION"`, or choose a CLI with `--agent NAME`',
        )
    workdir, argv = launch.workdir or request.workdir, [*choice.argv, *launch.arguments]
    os.chdir(workdir)
    try:
        os.execvpe(argv[0], argv, {**request.environment, **launch.environment, "PWD": str(workdir)})
    except OSError as error:
        raise UserError(f"cannot start {argv[0]}: {error.strerror}") from None
