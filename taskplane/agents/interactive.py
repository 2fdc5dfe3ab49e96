"""An agent as the operator's partner: one question and its answer, or a session in the agent's own CLI."""

import os
import signal
import uuid
from collections import deque
from typing import NoReturn

from taskplane.agents.adapters.protocol import AgentRequest
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.events import AgentEvent, Answer, Failure, Text
from taskplane.agents.process import AgentProcess
from taskplane.util.clock import awake
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted

ANSWER_MINUTES = 10
_EXIT_SECONDS = 5
_LOOK_SECONDS = 0.1
_TAIL_LINES, _TAIL_LENGTH = 10, 2000


class _Heard:
    def __init__(self) -> None:
        self.answer = ""
        self.failure: Failure | None = None
        self._recent: deque[str] = deque(maxlen=_TAIL_LINES)

    def take(self, event: AgentEvent) -> None:
        match event:
            case Text(text):
                self._recent.append(text)
            case Answer(text):
                self.answer = text
            case Failure():
                self.failure = self.failure or event

    def tail(self) -> str:
        return redacted("\n".join(self._recent))[-_TAIL_LENGTH:]


def ask(request: AgentRequest) -> str:
    """The agent's answer. No process of the call outlives it."""
    heard = _Heard()
    adapter = adapter_for(request.choice.protocol)(request, heard.take)
    # Only noted, as an exception in the middle of the agent's start or end would leave it running.
    interruptions: list[int] = []
    for each in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, _: interruptions.append(number))
    process = AgentProcess(adapter, f"question_{uuid.uuid4().hex}")
    deadline = awake() + ANSWER_MINUTES * 60
    try:
        while not (process.wait(_LOOK_SECONDS) or heard.failure or interruptions):
            if adapter.two_way and adapter.succeeded:
                process.wait(_EXIT_SECONDS)  # Some agents stay on after their input has ended.
                break
            if awake() > deadline:
                heard.take(Failure(f"it gave no answer in {ANSWER_MINUTES} minutes"))
    finally:
        code = process.close()
    if interruptions:
        raise KeyboardInterrupt
    name, hint = request.choice.name, "ask again, or ask another agent with `--agent NAME`"
    if failure := heard.failure:
        problem = f"failed: {redacted(failure.message)}"
        if failure.fault == "login":
            hint = adapter.login
        elif failure.fault == "other":
            problem += f"\n{heard.tail()}"
    elif code and not adapter.succeeded:
        problem = f"exited with status {code}\n{heard.tail()}"
    elif answer := redacted(heard.answer).strip():
        return answer
    else:
        problem = "gave no answer"
    raise UserError(f"{name} {problem}".strip(), hint=hint, exit_code=1)


def open_session(request: AgentRequest) -> NoReturn:
    """This process becomes the agent's CLI, with the request's prompt as its briefing."""
    assert request.server
    choice, briefing = request.choice, request.scratch / "briefing.md"
    briefing.write_text(request.prompt, encoding="utf-8", errors="replace")
    opening = adapter_for(choice.protocol)(request, lambda _: None).opening(request.server, briefing)
    if not opening:
        raise UserError(
            f"agent {choice.name} has no interactive form that Taskplane can open",
            hint='ask it with `taskplane supervisor "QUESTION"`, or choose a CLI with `--agent NAME`',
        )
    workdir, argv = opening.workdir or request.workdir, [*choice.argv, *opening.arguments]
    os.chdir(workdir)
    try:
        os.execvpe(argv[0], argv, {**request.environment, **opening.environment, "PWD": str(workdir)})
    except OSError as error:
        raise UserError(f"cannot start {argv[0]}: {error.strerror}") from None
