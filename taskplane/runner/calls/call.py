"""Running and watching one call of an agent: its cost, its context usage, its time and its messages."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from taskplane.agents.adapters.base import AgentChoice
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.answers import trailing_json, without_json
from taskplane.agents.events import AgentFailure
from taskplane.agents.process import AgentProcess
from taskplane.agents.roles import WORKER
from taskplane.core import events as e
from taskplane.core.models.usage import CallErrorKind, Usage
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.calls.agent_output import AgentOutput
from taskplane.runner.calls.call_spec import CallSpec, build_request, result_file
from taskplane.runner.calls.cost import UsageMeter
from taskplane.runner.calls.stall_detector import StallDetector
from taskplane.runner.job import WorkerJob
from taskplane.sandbox.refusals import with_explanation
from taskplane.tasks.task import WRAP_UP_FILE
from taskplane.util.clock import awake, sleeps
from taskplane.util.errors import UserError
from taskplane.util.files import read_text, replace_text
from taskplane.util.redaction import redacted
from taskplane.util.text import shortened

StopReason = Literal["context", "money", "stalled", "only_talks", "overtime", "lost_worktree", "take_over"]
_BREAKING_STOPS = ("context", "stalled", "only_talks")  # The conversation is not continued after these.
POLL_SECONDS = 0.1
IDLE_POLL_SECONDS = 0.9
_REPORT_SECONDS = 1
_EXIT_SECONDS = 5
_ACTION_LENGTH, _OUTPUT_LENGTH, _ERROR_LENGTH = 120, 500, 2000
_WRAP_UP = (
    "Your context is nearly full, so start nothing new. Tick what is done in STATUS.md, add an item for what "
    "is half done or comes next, commit, and end. A fresh call continues from that."
)


@dataclass(frozen=True)
class CallResult:
    agent: AgentChoice
    seconds: float
    tool_calls: int
    failure: AgentFailure | None
    stop_reason: StopReason | None  # Why the runner ended the call.
    answer: str | None  # JSON, if the agent gave any.
    trace: e.CallTrace | None
    resumed: bool
    last_output: str
    last_message: str = ""  # A CLI's closing words, without its JSON.

    @property
    def fault(self) -> CallErrorKind | None:
        return self.failure.fault if self.failure else None

    @property
    def limited_model(self) -> str | None:
        is_limited = self.failure and self.fault == "rate_limit" and not self.failure.is_account_wide
        return self.agent.model if is_limited else None

    @property
    def is_context_full(self) -> bool:
        return self.stop_reason == "context" or self.fault == "overflow"


class AgentCall:
    def __init__(self, ctx: AttemptContext, spec: CallSpec, agent: AgentChoice) -> None:
        self._ctx, self._spec, self._agent = ctx, spec, agent
        self._limits = ctx.job.config.task_runner.context
        self._is_worker = spec.role is WORKER
        job = ctx.job
        self._wrap_up_file = ctx.lane.task_dir(job) / WRAP_UP_FILE if isinstance(job, WorkerJob) else None
        new_messages = ctx.undelivered() if self._is_worker else []
        self._in_prompt = {message.number for message in new_messages}
        self._passed_on = set(self._in_prompt)
        self._meter = UsageMeter(agent.model, self._limits.worker_context_window if self._is_worker else 0)
        adapter = adapter_for(agent.protocol)
        self._output = AgentOutput(ctx, spec, self._meter, answers_in_file=adapter.answers_in_file)
        self._adapter = adapter(build_request(ctx, spec, agent, new_messages), self._output.take)
        self._started, self._reported_at = awake(), 0.0
        self._sleeps = len(sleeps())
        self._reported = self._progress()
        self._working_at = self._started
        self._stalls = StallDetector(ctx.folders)
        self._warned = False
        self._stop_reason: StopReason | None = None

    def run(self) -> CallResult:
        ctx, agent = self._ctx, self._agent
        ctx.report(
            e.CallStarted,
            role=self._spec.role.name,
            agent=agent.name,
            model=agent.model,
            steerable=self._adapter.steerable,
            judged=self._spec.commits,
        )
        process = AgentProcess(self._adapter, f"{ctx.lane.slot}.call", self._stalls.note_activity)
        try:
            ctx.lane.record_process("agent", process.id.pid)
            while not process.wait(POLL_SECONDS) and self._poll():
                process.wait_for_activity(IDLE_POLL_SECONDS)
        finally:
            code = process.close()
            ctx.remove_links()
            if self._wrap_up_file:
                self._wrap_up_file.unlink(missing_ok=True)
        failure = None if self._stop_reason else self._failure(code)
        if failure and failure.fault in ("other", "login"):
            sandbox = self._adapter.request.sandbox
            failure = replace(
                failure, message=with_explanation(sandbox, failure.message, self._output.tail())
            )
        if self._has_died_in_sleep(failure):
            message = f"{agent.name} did not continue after the machine's sleep"
            failure = AgentFailure(f"{message}\n{failure.message}" if failure else message, "network")
            self._stop_reason = None
        self._note_deliveries(prompt_seen=self._output.active or not (failure or self._stop_reason))
        answer = self._answer()
        return CallResult(
            agent=agent,
            seconds=round(awake() - self._started, 3),
            tool_calls=self._output.tool_calls,
            failure=failure,
            stop_reason=self._stop_reason,
            answer=answer,
            trace=self._trace(failure),
            resumed=bool(self._adapter.request.resume),
            last_output=self._output.tail(),
            last_message=redacted(without_json(self._output.answer or "", answer)),
        )

    def report_end(self, result: CallResult, retry_at: int | None, usage_resets_at: int | None) -> None:
        progress, failure = self._progress(), result.failure
        may_have_spent = self._output.active or self._adapter.answers_in_file
        turned_away = result.fault not in (None, "other") and not may_have_spent
        self._ctx.report(
            e.CallEnded,
            usage=progress.usage,
            priced=progress.priced or turned_away,
            tool_calls=progress.tool_calls,
            context_percent=progress.context_percent,
            role=self._spec.role.name,
            agent=self._agent.name,
            seconds=result.seconds,
            error=failure.message if failure else None,
            fault=result.fault,
            retry_at=retry_at,
            limited_model=result.limited_model,
            usage_resets_at=usage_resets_at,
            trace=result.trace,
        )
        self._ctx.spend_limit.spent_usd += progress.cost_usd

    def _progress(self) -> e.CallProgressed:
        with self._output.lock:
            usage, priced = self._meter.usage()
            return e.CallProgressed(
                task_id=self._ctx.job.id,
                attempt=self._ctx.job.attempt,
                usage=usage,
                priced=priced,
                tool_calls=self._output.tool_calls,
                context_percent=self._meter.context_percent(),
                action=shortened(self._output.last_tool, _ACTION_LENGTH),
            )

    def _poll(self) -> bool:
        """Report progress, enforce the limits, and return whether the call may continue."""
        ctx, live, progress = self._ctx, self._ctx.live_settings(), self._progress()
        # The engine raises a lane's share of the budget only when it hears what was spent.
        pause = 0 if ctx.spend_limit.is_reached(live, progress.cost_usd) else ctx.job.progress_interval
        if progress != self._reported and awake() - self._reported_at >= max(pause, _REPORT_SECONDS):
            with suppress(OSError):  # A full disk may pass, and the next report has the running totals.
                ctx.lane.report(ctx.job, progress)
            self._reported, self._reported_at = progress, awake()
        if not all(repo.worktree.exists() for repo in ctx.repos.values()):
            self._stop_reason = "lost_worktree"
        elif self._is_worker and ctx.wanted_take_over():
            self._stop_reason = "take_over"
        elif self._stalls.is_stalled(live.stall_minutes * 60):
            self._stop_reason = "stalled"
        elif self._is_worker and self._stalls.has_changed_nothing(2 * live.stall_minutes * 60):
            self._stop_reason = "only_talks"
        elif awake() - self._started > live.call_minutes * 60:
            self._stop_reason = "overtime"
        elif ctx.spend_limit.must_stop(live, progress.cost_usd, with_grace=self._output.closing):
            self._stop_reason = "money"
        elif self._is_worker:
            with self._output.lock:
                self._output.announce_next_step()
            self._check_context_usage(progress.context_percent or 0)
            self._pass_on_messages()
        return not (self._stop_reason or self._output.failure or self._hangs_at_exit())

    def _hangs_at_exit(self) -> bool:
        """Whether the agent has finished but does not exit although its input has ended."""
        if not (self._adapter.two_way and self._adapter.succeeded):
            self._working_at = awake()
        return awake() - self._working_at > _EXIT_SECONDS

    def _check_context_usage(self, percent: int) -> None:
        if percent >= self._limits.kill_percent:
            self._ctx.transcript.note(f"The context is {percent}% full, so a fresh call takes over.")
            self._stop_reason = "context"
        elif percent >= self._limits.warn_percent and not self._warned:
            self._ctx.transcript.note(f"The context is {percent}% full; the worker is told to wrap up.")
            self._warned = True
            if self._wrap_up_file and self._wrap_up_file.parent.is_dir():
                replace_text(self._wrap_up_file, f"{_WRAP_UP}\n")
            self._adapter.steer("wrap-up", _WRAP_UP)

    def _pass_on_messages(self) -> None:
        self._note_deliveries(prompt_seen=self._output.active)
        if not (self._adapter.steerable and self._output.conversation):
            return  # Until it has named its conversation, an agent is not ready to listen.
        for message in self._ctx.undelivered():
            if message.number not in self._passed_on:
                self._passed_on.add(message.number)
                text = self._ctx.path_rewriter.redirect(message.text)
                self._adapter.steer(str(message.number), f"From the operator: {text}")

    def _note_deliveries(self, *, prompt_seen: bool) -> None:
        for message in self._ctx.undelivered():
            in_prompt = prompt_seen and message.number in self._in_prompt
            if in_prompt or str(message.number) in self._output.acknowledged:
                self._ctx.transcript.note(f"The worker has the operator's message: {message.text}")
                self._ctx.note_delivery(message.number)

    def _failure(self, code: int) -> AgentFailure | None:
        name = self._agent.name
        if failure := self._output.failure:
            message = shortened(redacted(f"{name} failed: {failure.message}"), _ERROR_LENGTH)
            if failure.fault == "other" and not self._output.active:  # It died at startup, and printed why.
                message = f"{message}\n{self._output.tail()}".strip()
            return replace(failure, message=message)
        if code == 0 or self._adapter.succeeded:
            return None
        how = f"exited with status {code}" if code > 0 else f"was killed by signal {-code}"
        is_offline = code == os.EX_TEMPFAIL and self._adapter.answers_in_file  # Such agents have no events.
        message = f"{name} {how}\n{self._output.tail()}".strip()
        return AgentFailure(message, "network" if is_offline else "other")

    def _has_died_in_sleep(self, failure: AgentFailure | None) -> bool:
        """Whether the machine's sleep broke the call, which may then end in any error or hang."""
        has_died = self._stop_reason == "stalled" or bool(failure and failure.fault == "other")
        return has_died and len(sleeps()) > self._sleeps

    def _answer(self) -> str | None:
        if not self._adapter.answers_in_file:
            return trailing_json(self._output.answer or "", inline=self._is_worker)
        try:
            return read_text(result_file(self._ctx)) if result_file(self._ctx).is_file() else None
        except UserError as error:
            return str(error)  # This is not JSON, so it is rejected like any other bad answer.

    def _trace(self, failure: AgentFailure | None) -> e.CallTrace | None:
        """Return what a later call needs to continue from this one."""
        output, resume, progress = self._output, self._adapter.request.resume, self._progress()
        fault = failure.fault if failure else None
        if failure and not (output.active or fault == "overflow" or self._adapter.answers_in_file):
            return None  # The agent did nothing. A plain program has no events, so it may have.
        is_crowded = (progress.context_percent or 0) >= self._limits.warn_percent
        is_broken = fault in ("overflow", "other") or self._stop_reason in _BREAKING_STOPS
        return e.CallTrace(
            agent=self._agent.name,
            lane=self._ctx.job.lane,
            node=self._ctx.lane.node,
            repo=self._spec.repo,
            conversation=None if is_crowded or is_broken else output.conversation,
            usage=(resume.usage if resume else Usage()) + (progress.usage or Usage()),
            tool_calls=output.tool_calls,
            last_tool=output.last_tool,
            last_output=output.tail()[-_OUTPUT_LENGTH:],
        )
