"""One call of an agent, watched: its cost, its context, its time, and what the operator says meanwhile."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from taskplane.agents.adapters.base import AgentChoice
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.answers import trailing_json
from taskplane.agents.events import AgentFailure
from taskplane.agents.process import AgentProcess
from taskplane.agents.roles import WORKER
from taskplane.core import events as e
from taskplane.core.models.usage import Usage
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.calls.agent_output import AgentOutput, StepTracker
from taskplane.runner.calls.call_spec import CallSpec, request_for, result_file
from taskplane.runner.calls.cost import UsageMeter
from taskplane.runner.calls.stall_detector import StallDetector
from taskplane.runner.job import WorkerJob
from taskplane.tasks.task import WRAP_UP_FILE
from taskplane.util.clock import awake, sleeps
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.redaction import redacted

StopReason = Literal["context", "money", "stalled", "overtime", "lost_worktree"]
LOOK_SECONDS = 0.1
SILENT_LOOK_SECONDS = 0.9
_REPORT_SECONDS = 1
_EXIT_SECONDS = 5
_ACTION_LENGTH, _OUTPUT_LENGTH, _ERROR_LENGTH = 120, 500, 2000
_WRAP_UP = (
    "Your context is nearly full, so start nothing new. Tick what is done in STATUS.md, note there what is "
    "half done and what comes next, commit, and end. A fresh call goes on from that."
)


@dataclass(frozen=True)
class CallResult:
    agent: AgentChoice
    seconds: float
    tool_calls: int
    failure: AgentFailure | None
    cut: StopReason | None  # Why the runner ended the call.
    answer: str | None  # JSON, if the agent gave any.
    trace: e.CallTrace | None
    resumed: bool
    last_words: str

    @property
    def is_full(self) -> bool:
        return self.cut == "context" or bool(self.failure and self.failure.fault == "overflow")


class AgentCall:
    def __init__(self, bench: AttemptContext, brief: CallSpec, agent: AgentChoice) -> None:
        self._bench, self._brief, self._agent = bench, brief, agent
        self._limits = bench.job.config.task_runner.context
        self._is_worker = brief.role is WORKER
        job = bench.job
        self._wrap_up_file = bench.lane.task_dir(job) / WRAP_UP_FILE if isinstance(job, WorkerJob) else None
        news = bench.undelivered() if self._is_worker else []
        self._in_prompt = {message.number for message in news}
        self._passed_on = set(self._in_prompt)
        self._meter = UsageMeter(agent.model, self._limits.worker_context_window if self._is_worker else 0)
        adapter = adapter_for(agent.protocol)
        self._heard = AgentOutput(
            bench,
            self._meter,
            bench.sites[brief.repo].workdir,
            StepTracker(bench, brief.steps),
            answers_aloud=not adapter.answers_in_file,
        )
        self._adapter = adapter(request_for(bench, brief, agent, news), self._heard.take)
        self._started, self._reported_at = awake(), 0.0
        self._sleeps = len(sleeps())
        self._reported = self._figures()
        self._working_at = self._started
        self._signs = StallDetector(bench.folders)
        self._warned = False
        self._cut: StopReason | None = None

    def run(self) -> CallResult:
        bench, agent = self._bench, self._agent
        bench.report(
            e.CallStarted,
            role=self._brief.role.name,
            agent=agent.name,
            model=agent.model,
            steerable=self._adapter.steerable,
            judged=self._brief.judged,
        )
        process = AgentProcess(self._adapter, f"{bench.lane.slot}.call", self._signs.note)
        try:
            bench.lane.record("agent", process.id.pid)
            while not process.wait(LOOK_SECONDS) and self._may_go_on():
                process.wait_for_activity(SILENT_LOOK_SECONDS)
        finally:
            code = process.close()
            if self._wrap_up_file:
                self._wrap_up_file.unlink(missing_ok=True)
        failure = None if self._cut else self._failure(code)
        if self._has_died_in_sleep(failure):
            last_words = f"\n{failure.message}" if failure else ""
            failure = AgentFailure(
                f"{agent.name} did not go on after the machine's sleep{last_words}", "network"
            )
            self._cut = None
        self._note_deliveries(prompt_seen=self._heard.active or not (failure or self._cut))
        return CallResult(
            agent=agent,
            seconds=round(awake() - self._started, 3),
            tool_calls=self._heard.tool_calls,
            failure=failure,
            cut=self._cut,
            answer=self._answer(),
            trace=self._trace(failure),
            resumed=bool(self._adapter.request.resume),
            last_words=self._heard.tail(),
        )

    def report_end(self, result: CallResult, retry_at: int | None, usage_resets_at: int | None) -> None:
        figures, failure = self._figures(), result.failure
        may_have_spent = self._heard.active or self._adapter.answers_in_file
        turned_away = bool(failure and failure.fault != "other" and not may_have_spent)
        self._bench.report(
            e.CallEnded,
            usage=figures.usage,
            priced=figures.priced or turned_away,
            tool_calls=figures.tool_calls,
            context_percent=figures.context_percent,
            role=self._brief.role.name,
            agent=self._agent.name,
            seconds=result.seconds,
            error=failure and failure.message,
            fault=failure and failure.fault,
            retry_at=retry_at,
            usage_resets_at=usage_resets_at,
            trace=result.trace,
        )
        self._bench.purse.spent_usd += figures.cost_usd

    def _figures(self) -> e.CallProgressed:
        with self._heard.lock:
            usage, priced = self._meter.usage()
            return e.CallProgressed(
                task_id=self._bench.job.id,
                attempt=self._bench.job.attempt,
                usage=usage,
                priced=priced,
                tool_calls=self._heard.tool_calls,
                context_percent=self._meter.context_percent(),
                action=self._heard.last_tool[:_ACTION_LENGTH],
            )

    def _may_go_on(self) -> bool:
        bench, orders, figures = self._bench, self._bench.orders(), self._figures()
        # The engine raises a lane's share of the budget only when it hears what was spent.
        pause = 0 if bench.purse.is_short(orders, figures.cost_usd) else bench.job.news_seconds
        if figures != self._reported and awake() - self._reported_at >= max(pause, _REPORT_SECONDS):
            with suppress(OSError):  # A full disk may pass, and the next report has the whole figures.
                bench.lane.report(bench.job, figures)
            self._reported, self._reported_at = figures, awake()
        if not all(tree.worktree.exists() for tree in bench.trees.values()):
            self._cut = "lost_worktree"
        elif awake() - self._started > orders.call_minutes * 60:
            self._cut = "overtime"
        elif self._signs.none_for(orders.stall_minutes * 60):
            self._cut = "stalled"
        elif bench.purse.is_empty(orders, figures.cost_usd, patient=self._heard.closing):
            self._cut = "money"
        elif self._is_worker:
            self._heard.look_for_next_step()
            self._mind_context(figures.context_percent or 0)
            self._pass_on_messages()
        return not (self._cut or self._heard.failure or self._lingers())

    def _lingers(self) -> bool:
        """Whether the agent has finished, and yet does not exit when its input ends."""
        if not (self._adapter.two_way and self._adapter.succeeded):
            self._working_at = awake()
        return awake() - self._working_at > _EXIT_SECONDS

    def _mind_context(self, percent: int) -> None:
        if percent >= self._limits.kill_percent:
            self._bench.transcript.note(f"The context is {percent}% full, so a fresh call takes over.")
            self._cut = "context"
        elif percent >= self._limits.warn_percent and not self._warned:
            self._bench.transcript.note(f"The context is {percent}% full; the worker is told to wrap up.")
            self._warned = True
            if self._wrap_up_file and self._wrap_up_file.parent.is_dir():
                self._wrap_up_file.write_text(f"{_WRAP_UP}\n")
            self._adapter.steer("wrap-up", _WRAP_UP)

    def _pass_on_messages(self) -> None:
        bench = self._bench
        self._note_deliveries(prompt_seen=self._heard.active)
        # Before it has named its conversation, an agent is not ready to listen.
        for message in bench.undelivered() if self._adapter.steerable and self._heard.conversation else ():
            if message.number not in self._passed_on:
                self._passed_on.add(message.number)
                text = bench.whereabouts.redirect(message.text)
                self._adapter.steer(str(message.number), f"From the operator: {text}")

    def _note_deliveries(self, *, prompt_seen: bool) -> None:
        for message in self._bench.undelivered() if self._passed_on else ():
            in_prompt = prompt_seen and message.number in self._in_prompt
            if in_prompt or str(message.number) in self._heard.acknowledged:
                self._bench.transcript.note(f"The worker has the operator's message: {message.text}")
                self._bench.note_delivery(message.number)

    def _failure(self, code: int) -> AgentFailure | None:
        name = self._agent.name
        if failure := self._heard.failure:
            message = redacted(f"{name} failed: {failure.message}")[:_ERROR_LENGTH]
            if failure.fault == "other" and not self._heard.active:  # It died as it started, and said why.
                message = f"{message}\n{self._heard.tail()}".strip()
            return AgentFailure(message, failure.fault, failure.reset_at)
        if code == 0 or self._adapter.succeeded:
            return None
        how = f"exited with status {code}" if code > 0 else f"was killed by signal {-code}"
        is_offline = code == os.EX_TEMPFAIL and self._adapter.answers_in_file  # It has no error events.
        return AgentFailure(
            f"{name} {how}\n{self._heard.tail()}".strip(), "network" if is_offline else "other"
        )

    def _has_died_in_sleep(self, failure: AgentFailure | None) -> bool:
        """A request that a sleep has cut may end in any error, or never."""
        has_died = self._cut == "stalled" or bool(failure and failure.fault == "other")
        return has_died and len(sleeps()) > self._sleeps

    def _answer(self) -> str | None:
        if not self._adapter.answers_in_file:
            return trailing_json(self._heard.answer or "", inline=self._is_worker)
        try:
            return read_text(result_file(self._bench)) if result_file(self._bench).is_file() else None
        except UserError as error:
            return str(error)  # No JSON, so it is turned down like any other.

    def _trace(self, failure: AgentFailure | None) -> e.CallTrace | None:
        heard, resume, figures = self._heard, self._adapter.request.resume, self._figures()
        overflowed = failure and failure.fault == "overflow"
        if failure and not (heard.active or overflowed or self._adapter.answers_in_file):
            return None  # Of a plain program, nothing tells whether it did anything.
        crowded = (
            overflowed
            or (figures.context_percent or 0) >= self._limits.warn_percent
            or self._cut == "context"
        )
        broken = self._cut == "stalled" or (failure and failure.fault == "other")
        return e.CallTrace(
            agent=self._agent.name,
            lane=self._bench.job.lane,
            node=self._bench.lane.node,
            repo=self._brief.repo,
            conversation=None if crowded or broken else heard.conversation,
            usage=(resume.usage if resume else Usage()) + (figures.usage or Usage()),
            tool_calls=heard.tool_calls,
            last_tool=heard.last_tool,
            last_output=heard.tail()[-_OUTPUT_LENGTH:],
        )
