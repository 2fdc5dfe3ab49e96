"""Getting a call made, in spite of rate limits, a lost network, unavailable models and lost conversations."""

import time
from dataclasses import replace

from taskplane.agents.adapters.base import AgentChoice
from taskplane.agents.adapters.provider_errors import is_usage_limit
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.events import AgentFailure
from taskplane.core import events as e
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.calls.call import LOOK_SECONDS, SILENT_LOOK_SECONDS, AgentCall, CallResult
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.stall_detector import seconds_unchanged
from taskplane.runner.guards.wiped_worktree import UNLINKED
from taskplane.util.clock import format_timestamp, now

MAX_LIMITS_IN_A_ROW = 30  # With no file changed in between.
MAX_TRIES = 300  # For one brief, whatever was changed.
_LONGEST_OFFLINE_SECONDS = 300  # So the tries last a day.
_FARTHEST_RESET_MS = 32 * 24 * 3_600_000


class RetryingCaller:
    def __init__(self, bench: AttemptContext) -> None:
        self._bench = bench
        self._settings = bench.job.config.orchestrator.rate_limit
        self._limits: dict[str, int] = {}  # Those that the engine has not confirmed yet.
        self._strikes: dict[str, int] = {}
        self._unavailable: set[tuple[str, str]] = set()  # Agents and models.
        self._offline_tries = self._offline_until = 0
        self._cut_off = 0  # Calls that reached the model, and so were paid for, but changed nothing.

    def call(self, brief: CallSpec) -> CallResult:
        """A call that ran. Whatever is no fault of the task has been waited out, or is a `AttemptAborted`."""
        for _ in range(MAX_TRIES):
            call = AgentCall(self._bench, brief, self._await_agent(brief))
            result = call.run()
            reset_at = _reset_of(result.failure)
            is_usage = reset_at and result.failure and is_usage_limit(result.failure)
            call.report_end(result, self._note_limit(result, reset_at), reset_at if is_usage else None)
            self._note_network(result)
            self._raise_if_cut(result)
            previous = result.trace or brief.previous
            if result.failure and result.failure.fault == "other" and result.resumed and not result.trace:
                self._bench.transcript.note("The conversation cannot be resumed, so a fresh one starts.")
                previous = previous and previous.model_copy(update={"conversation": None})
            elif not (result.failure and self._may_try_again(result.agent, result.failure)):
                return result
            brief = replace(brief, previous=previous)
        if result.failure and result.failure.fault == "network":
            raise AttemptAborted.held(
                "network", f"{result.failure.message}\nThat was after {MAX_TRIES} tries."
            )
        raise AttemptAborted.held(
            "rate_limit", f"{result.agent.name} was turned away {MAX_TRIES} times in a row"
        )

    def _raise_if_cut(self, result: CallResult) -> None:
        name, orders = result.agent.name, self._bench.orders()
        match result.cut:
            case "money":
                raise _out_of_money()
            case "lost_worktree":
                raise AttemptAborted("lost_worktree", UNLINKED)
            case "stalled":
                how = f"no output and no changed file for {orders.stall_minutes:g} minutes"
                raise AttemptAborted("stalled", f"{name} stalled: {how}\n{result.last_words}")
            case "overtime":
                how = f"timed out after {orders.call_minutes:g} minutes"
                raise AttemptAborted("overtime", f"{name} {how}\n{result.last_words}")

    def _may_try_again(self, agent: AgentChoice, failure: AgentFailure) -> bool:
        match failure.fault:
            case "login":
                raise AttemptAborted.held(
                    "login", f"{failure.message}\nTo log in: {adapter_for(agent.protocol).login_hint}"
                )
            case "rate_limit" if self._strikes[agent.name] >= MAX_LIMITS_IN_A_ROW:
                raise AttemptAborted.held(
                    "rate_limit", f"{failure.message}\nThat was {MAX_LIMITS_IN_A_ROW} times in a row."
                )
            case "network" if self._cut_off >= MAX_LIMITS_IN_A_ROW:
                raise AttemptAborted.held(
                    "network", f"{failure.message}\nThat cut off {self._cut_off} calls, with no file changed."
                )
            case "rate_limit" | "network":
                self._bench.transcript.note(failure.message)
                return True
            case "model" if agent.model and self._bench.job.config.task_runner.model_fallback == "inherit":
                self._unavailable.add((agent.name, agent.model))
                self._bench.remark(
                    "stand_in", f"{agent.name} cannot use {agent.model}, so its own model stood in"
                )
                return True
            case "model":
                raise AttemptAborted("gave_up", failure.message)
        return False

    def _note_limit(self, result: CallResult, reset_at: int | None) -> int | None:
        name, failure = result.agent.name, result.failure
        if not failure or failure.fault != "rate_limit":
            self._strikes[name] = 0
            return None
        strikes = 0 if self._has_got_on(result) else self._strikes.get(name, 0)
        self._strikes[name] = strikes + 1
        seconds = min(self._settings.backoff_seconds * 2**strikes, self._settings.max_backoff_minutes * 60)
        # A reset time that has just proved wrong is not believed again before the back-off has passed.
        soonest = now() + int(seconds * 1000) if strikes or not reset_at else 0
        self._limits[name] = max(reset_at or 0, soonest)
        return self._limits[name]

    def _note_network(self, result: CallResult) -> None:
        """Each lane finds out for itself, and no stand-in takes over."""
        is_lost = result.failure and result.failure.fault == "network"
        if result.tool_calls or not is_lost:
            self._offline_tries = 0
            self._cut_off = self._cut_off + 1 if is_lost and not self._has_got_on(result) else 0
        if is_lost:
            seconds = min(self._settings.backoff_seconds * 2**self._offline_tries, _LONGEST_OFFLINE_SECONDS)
            self._offline_tries, self._offline_until = self._offline_tries + 1, now() + int(seconds * 1000)

    def _has_got_on(self, result: CallResult) -> bool:
        return bool(result.tool_calls) and seconds_unchanged(*self._bench.folders) < result.seconds

    def _await_agent(self, brief: CallSpec) -> AgentChoice:
        """The role's agent or its stand-in, once one of them may be called."""
        bench, seat, announced, was_cut_off = self._bench, brief.seat, None, False
        agents = [seat.agent, *filter(None, [seat.stand_in])]
        while True:
            orders = bench.orders()
            if orders.wind_down:
                raise AttemptAborted("stopped", "stopped before it finished")
            if bench.purse.is_empty(orders):
                raise _out_of_money()
            if (
                bench.lane.is_cut_off
            ):  # Nobody would hear what a call costs, and the task may go on elsewhere.
                if not was_cut_off:
                    bench.transcript.note("This node has left the cluster. No call starts until it is back.")
                was_cut_off = True
                time.sleep(SILENT_LOOK_SECONDS)
                continue
            known, moment = orders.rate_limits, now()
            self._limits = {name: end for name, end in self._limits.items() if end > known.get(name, 0)}
            until = {each.name: max(moment, (known | self._limits).get(each.name, 0)) for each in agents}
            agent = next(each for each in agents if until[each.name] == min(until.values()))
            if (soonest := max(until[agent.name], self._offline_until)) > moment:
                if orders.until and orders.until <= moment:
                    raise AttemptAborted(
                        "stopped", f"stopped waiting for {agent.name} at {format_timestamp(orders.until)}"
                    )
                if announced != (announced := soonest):
                    self._announce(brief, agent, announced)
            elif not bench.purse.is_short(orders):
                break
            time.sleep(min((soonest - moment) / 1000, SILENT_LOOK_SECONDS) or LOOK_SECONDS)
        if agent is not seat.agent:
            bench.remark(
                "stand_in",
                f"{agent.name} stood in as {brief.role.name} for the rate-limited {seat.agent.name}",
            )
        return (
            agent.model_copy(update={"model": ""})
            if (agent.name, agent.model) in self._unavailable
            else agent
        )

    def _announce(self, brief: CallSpec, agent: AgentChoice, until: int) -> None:
        cause: e.WaitCause = "network" if until == self._offline_until else "rate_limit"
        words = "has lost the network; the next try is at" if cause == "network" else "is rate-limited until"
        self._bench.transcript.note(f"{agent.name} {words} {format_timestamp(until)}.")
        self._bench.report(e.AgentAwaited, role=brief.role.name, agent=agent.name, until=until, cause=cause)


def _reset_of(failure: AgentFailure | None) -> int | None:
    """If it can be believed."""
    if not (failure and failure.fault == "rate_limit" and failure.reset_at):
        return None
    return failure.reset_at if 0 < failure.reset_at - now() < _FARTHEST_RESET_MS else None


def _out_of_money() -> AttemptAborted:
    return AttemptAborted("out_of_money", "stopped at the budget")
