"""Getting a call made, in spite of rate limits, outages, unavailable models and lost conversations."""

import time
from dataclasses import replace

from taskplane.agents.adapters.base import AgentChoice
from taskplane.agents.adapters.provider_errors import is_usage_limit
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.events import AgentFailure
from taskplane.agents.roles import WORKER
from taskplane.core import events as e
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.calls.call import IDLE_POLL_SECONDS, POLL_SECONDS, AgentCall, CallResult
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.stall_detector import seconds_unchanged
from taskplane.runner.calls.take_over import work_by_hand
from taskplane.runner.guards.wiped_worktree import UNLINKED
from taskplane.util.clock import format_timestamp, now

MAX_LIMITS_IN_A_ROW = 30  # A changed file restarts the count.
MAX_TRIES = 300  # This limits one call, even if files keep changing.
_LONGEST_OFFLINE_SECONDS = 300  # With `MAX_TRIES`, retries last about a day.
_UNREACHABLE = ("network", "outage")  # Both are waited out in the same way.
_AT_BUDGET = "stopped at the budget"
_FARTHEST_RESET_MS = 32 * 24 * 3_600_000


class RetryingCaller:
    def __init__(self, ctx: AttemptContext) -> None:
        self._ctx = ctx
        self._settings = ctx.job.config.orchestrator.rate_limit
        self._limits: dict[str, int] = {}  # The ends of rate limits that the engine has not confirmed.
        self._limits_in_a_row: dict[str, int] = {}  # By agent.
        self._unavailable: set[tuple[str, str]] = set()  # Pairs of agent and model.
        self._offline_tries = self._offline_until = 0
        self._offline_cause: e.WaitCause = "network"
        self._dropped_calls = 0  # Calls that reached the model, and so were paid for, but changed nothing.

    def call(self, spec: CallSpec) -> CallResult:
        """Call the agent. A failure that the task did not cause is waited out or aborts the attempt."""
        for _ in range(MAX_TRIES):
            agent = self._await_agent(spec)
            if take_over := self._take_over(spec):
                return work_by_hand(self._ctx, spec, take_over)
            call = AgentCall(self._ctx, spec, agent)
            result = call.run()
            reset_at = _reset_time(result.failure)
            is_usage = reset_at and result.failure and is_usage_limit(result.failure)
            call.report_end(result, self._note_limit(result, reset_at), reset_at if is_usage else None)
            self._note_network(result)
            self._raise_if_stopped(result)
            previous = result.trace or spec.previous
            if result.fault == "other" and result.resumed and not result.trace:
                self._ctx.transcript.note("The conversation cannot be resumed, so a fresh one starts.")
                previous = previous.model_copy(update={"conversation": None}) if previous else None
            elif result.stop_reason != "take_over" and not self._is_retried(result):
                return result
            spec = replace(spec, previous=previous)
        if result.failure and result.fault in _UNREACHABLE:
            reason = f"{result.failure.message}\nThat was after {MAX_TRIES} tries."
            raise AttemptAborted("held", reason, "network")
        reason = f"{result.agent.name} was rate-limited {MAX_TRIES} times in a row"
        raise AttemptAborted("held", reason, "rate_limit")

    def _take_over(self, spec: CallSpec) -> e.TakeOverRequested | None:
        return self._ctx.wanted_take_over() if spec.role is WORKER else None

    def _is_retried(self, result: CallResult) -> bool:
        return bool(result.failure and self._may_try_again(result.agent, result.failure))

    def _raise_if_stopped(self, result: CallResult) -> None:
        name, live = result.agent.name, self._ctx.live_settings()
        match result.stop_reason:
            case "money":
                raise AttemptAborted("out_of_money", _AT_BUDGET)
            case "lost_worktree":
                raise AttemptAborted("lost_worktree", UNLINKED)
            case "stalled":
                how = f"no output and no changed file for {live.stall_minutes:g} minutes"
                raise AttemptAborted("stalled", f"{name} stalled: {how}\n{result.last_output}")
            case "only_talks":
                how = f"no changed file and no ticked item for {2 * live.stall_minutes:g} minutes"
                raise AttemptAborted("stalled", f"{name} stalled: {how}\n{result.last_output}")
            case "overtime":
                how = f"timed out after {live.call_minutes:g} minutes"
                raise AttemptAborted("overtime", f"{name} {how}\n{result.last_output}")

    def _may_try_again(self, agent: AgentChoice, failure: AgentFailure) -> bool:
        match failure.fault:
            case "login":
                detail = f"If the login is the cause: {adapter_for(agent.protocol).login_hint}"
                raise AttemptAborted("held", f"{failure.message}\n{detail}", "login")
            case "rate_limit" if self._limits_in_a_row[agent.name] >= MAX_LIMITS_IN_A_ROW:
                detail = f"That was {MAX_LIMITS_IN_A_ROW} times in a row."
                raise AttemptAborted("held", f"{failure.message}\n{detail}", "rate_limit")
            case "network" | "outage" if self._dropped_calls >= MAX_LIMITS_IN_A_ROW:
                detail = f"That cut off {self._dropped_calls} calls, with no file changed."
                raise AttemptAborted("held", f"{failure.message}\n{detail}", "network")
            case "rate_limit" | "network" | "outage":
                self._ctx.transcript.note(failure.message)
                return True
            case "model" if agent.model and self._ctx.job.config.task_runner.model_fallback == "inherit":
                self._unavailable.add((agent.name, agent.model))
                self._ctx.remark(
                    "stand_in", f"{agent.name} cannot use {agent.model}, so it fell back to its own model"
                )
                return True
            case "model":
                raise AttemptAborted("gave_up", failure.message)
        return False

    def _note_limit(self, result: CallResult, reset_at: int | None) -> int | None:
        name = result.agent.name
        if result.fault != "rate_limit":
            self._limits_in_a_row[name] = 0
            return None
        streak = 0 if self._made_progress(result) else self._limits_in_a_row.get(name, 0)
        self._limits_in_a_row[name] = streak + 1
        seconds = min(self._settings.backoff_seconds * 2**streak, self._settings.max_backoff_minutes * 60)
        # A reset time that has just proved wrong is not believed again before the back-off has passed.
        soonest = now() + int(seconds * 1000) if streak or not reset_at else 0
        self._limits[e.limit_key(name, result.limited_model)] = end = max(reset_at or 0, soonest)
        return end

    def _note_network(self, result: CallResult) -> None:
        """Back off if the provider is unreachable. Each lane sees that itself, and uses no fallback agent."""
        is_lost = result.fault in _UNREACHABLE
        if result.tool_calls or not is_lost:
            self._offline_tries = 0
            self._dropped_calls = (
                self._dropped_calls + 1 if is_lost and not self._made_progress(result) else 0
            )
        if is_lost:
            self._offline_cause = "outage" if result.fault == "outage" else "network"
            seconds = min(self._settings.backoff_seconds * 2**self._offline_tries, _LONGEST_OFFLINE_SECONDS)
            self._offline_tries, self._offline_until = self._offline_tries + 1, now() + int(seconds * 1000)

    def _made_progress(self, result: CallResult) -> bool:
        return bool(result.tool_calls) and seconds_unchanged(*self._ctx.folders) < result.seconds

    def _await_agent(self, spec: CallSpec) -> AgentChoice:
        """Wait until the role's agent or its fallback may be called, and return that agent."""
        ctx, assignment, announced, was_cut_off = self._ctx, spec.assignment, None, False
        agents = [
            self._with_usable_model(agent) for agent in (assignment.agent, assignment.stand_in) if agent
        ]
        agent = agents[0]
        while not self._take_over(spec):
            live = ctx.live_settings()
            if live.wind_down:
                raise AttemptAborted("stopped", "stopped before it finished")
            if ctx.spend_limit.must_stop(live):
                raise AttemptAborted("out_of_money", _AT_BUDGET)
            # Nobody would hear what a call costs, and the task may continue on another node.
            if ctx.lane.has_left_cluster:
                if not was_cut_off:
                    ctx.transcript.note("This node has left the cluster. No call starts until it is back.")
                was_cut_off = True
                time.sleep(IDLE_POLL_SECONDS)
                continue
            known, moment = live.rate_limits, now()
            self._limits = {name: end for name, end in self._limits.items() if end > known.get(name, 0)}
            ends = [max(moment, _limited_until(agent, known | self._limits)) for agent in agents]
            agent = agents[ends.index(min(ends))]
            if (soonest := max(min(ends), self._offline_until)) > moment:
                if live.until and live.until <= moment:
                    deadline = format_timestamp(live.until)
                    raise AttemptAborted("stopped", f"stopped waiting for {agent.name} at {deadline}")
                if announced != soonest:
                    announced = soonest
                    self._announce(spec, agent, announced)
            elif not ctx.spend_limit.is_reached(live):
                break
            time.sleep(min((soonest - moment) / 1000, IDLE_POLL_SECONDS) or POLL_SECONDS)
        if agent is not agents[0] and not self._take_over(spec):
            text = f"{agent.name} was used as {spec.role.name} for the rate-limited {assignment.agent.name}"
            ctx.remark("stand_in", text)
        return agent

    def _with_usable_model(self, agent: AgentChoice) -> AgentChoice:
        is_unavailable = (agent.name, agent.model) in self._unavailable
        return agent.model_copy(update={"model": ""}) if is_unavailable else agent

    def _announce(self, spec: CallSpec, agent: AgentChoice, until: int) -> None:
        cause = self._offline_cause if until == self._offline_until else "rate_limit"
        self._ctx.transcript.note(f"{agent.name} {e.WAIT_PHRASES[cause]} {format_timestamp(until)}.")
        self._ctx.report(e.AgentAwaited, role=spec.role.name, agent=agent.name, until=until, cause=cause)


def _limited_until(agent: AgentChoice, limits: dict[str, int]) -> int:
    return max(limits.get(e.limit_key(agent.name, model), 0) for model in (None, agent.model))


def _reset_time(failure: AgentFailure | None) -> int | None:
    """Return the time at which a rate limit ends, if the provider gave a plausible one."""
    if not (failure and failure.fault == "rate_limit" and failure.reset_at):
        return None
    return failure.reset_at if 0 < failure.reset_at - now() < _FARTHEST_RESET_MS else None
