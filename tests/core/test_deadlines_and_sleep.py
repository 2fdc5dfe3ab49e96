"""Sleeps, deadlines and limits, as the core and the clock know them."""

import time
from datetime import datetime

import pytest
import typer
from core.views import status_of
from support.simulation import Simulation, task

from taskplane.agents.adapters.provider_errors import classify_error, classify_message
from taskplane.cli.time_parsing import next_moment
from taskplane.core import actions as a
from taskplane.core import events as e
from taskplane.core.models.usage import Usage
from taskplane.core.reducer.apply import apply
from taskplane.core.scheduling.forecast import samples_of
from taskplane.core.wanted_actions import wanted_actions
from taskplane.util.clock import SleepDetector
from taskplane.views.estimate import estimate_remaining
from taskplane.views.next_steps import next_steps, why_no_work_starts

pytestmark = pytest.mark.quick

MINUTE, HOUR = 60_000, 3_600_000


def at(moment, event):
    return event.model_copy(update={"time": moment})


def night(*tasks, **options):
    """A batch that is to run until hour 7."""
    sim = Simulation(*tasks, supervisor={"notify": "tell"}, **options)
    sim.feed(e.BatchResumed(until=7 * HOUR))
    return sim


def seven_o_clock(sim):
    sim.feed(e.DeadlineReached(until=7 * HOUR, time=7 * HOUR))


@pytest.mark.parametrize("monotonic_gap", [0, 8 * 3600], ids=["suspended", "frozen"])
def test_the_clock_of_timeouts_leaves_out_a_sleep(monotonic_gap):
    pulse = SleepDetector(100, 0)
    pulse.beat(101, 1000)
    pulse.beat(101 + monotonic_gap, 1000 + 8 * HOUR)
    pulse.beat(102 + monotonic_gap, 2000 + 8 * HOUR)
    pulse.beat(103 + monotonic_gap, 0)  # Someone sets the clock back.

    assert pulse.awake == pytest.approx(103, abs=0.5)
    assert pulse.sleeps == [(1000, 1000 + 8 * HOUR)]


def test_a_sleep_is_no_part_of_any_duration():
    sim = Simulation(task("A"))
    sim.feed(e.CallStarted(task_id="A", attempt=1, role="worker", agent="x", model="", steerable=False))
    left = estimate_remaining(sim.batch, [], 5 * MINUTE, is_running=True).seconds_left
    sim.feed(e.MachineSlept(start=5 * MINUTE, end=5 * MINUTE + 8 * HOUR))
    assert estimate_remaining(sim.batch, [], 5 * MINUTE + 8 * HOUR, is_running=True).seconds_left == left

    sim.feed(at(10 * MINUTE + 8 * HOUR, sim.ending("A")))
    sim.feed(e.MachineSlept(start=11 * MINUTE + 8 * HOUR, end=11 * MINUTE + 9 * HOUR))
    while chores := sim.chores():
        sim.feed(at(12 * MINUTE + 9 * HOUR, sim.perform(chores[0])))
    sim.restart()

    (sample,) = samples_of(sim.batch)
    assert (sample.lane_seconds, sample.queue_seconds) == (600, 120)
    assert sim.batch.calls[0].seconds(10 * HOUR) == 600


def test_past_the_deadline_running_tasks_land_through_their_conflicts_and_the_rest_waits():
    sim = night(task("A"), task("B"), task("C"), lanes=2, clashes=[("A", "B")])
    seven_o_clock(sim)
    sim.restart()
    sim.settle("A")
    sim.settle("B")
    assert sim.running() == ["B"] and sim.batch.tasks["B"].last_attempt.role == "merger"
    sim.settle("B")

    assert sim.landed() == ["A", "B"] and sim.batch.idle.phase == "paused"
    assert sim.batch.notifications.sent == 1

    sim.feed(e.BatchResumed(time=8 * HOUR))
    sim.settle("C")
    assert sim.batch.idle.phase == "completed"


def test_a_merger_that_has_stopped_waiting_is_not_started_for_ever():
    sim = night(task("A"), task("B"), clashes=[("A", "B")])
    sim.settle("A")
    sim.settle("B")
    seven_o_clock(sim)
    for _ in range(2):
        sim.feed(at(7 * HOUR, sim.ending("B", "stopped")))
    sim.settle()

    assert sim.batch.idle.phase == "paused" and sim.batch.tasks["B"].last_attempt.number == 3


@pytest.mark.parametrize("outcome", ["finished", "stopped"])
def test_a_sync_on_the_morning_after_gets_one_merger_and_starts_no_worker(outcome):
    sim = night(task("A"), task("B", after=["A"]), clashes=[("A", "sync")])
    seven_o_clock(sim)
    sim.settle("A")
    assert why_no_work_starts(sim.batch) == "The batch waits for `taskplane orch-resume`."

    sim.feed(e.SyncRequested(id="sync", ref="main", commits={".": "m"}, work={".": "m"}, time=8 * HOUR))
    sim.settle()
    assert wanted_actions(sim.batch) == [a.RunAttempt("sync", 1, 4, None)]
    sim.settle("sync", outcome)

    assert ("sync" in sim.landed()) == (outcome == "finished")
    assert sim.batch.idle.phase == "paused" and not sim.batch.tasks["B"].last_attempt.number


def test_a_batch_whose_last_task_runs_past_the_deadline_completes():
    sim = night(task("A"))
    seven_o_clock(sim)
    sim.settle("A")

    assert sim.batch.idle.phase == "completed"


def test_a_crash_past_the_deadline_is_retried_after_the_resume():
    sim = night(task("A"))
    seven_o_clock(sim)
    sim.settle("A", "crashed")
    assert sim.batch.idle.phase == "paused"

    sim.feed(e.BatchResumed(time=8 * HOUR))
    assert sim.running() == ["A"]


@pytest.mark.parametrize(
    ("resumed", "deadline"),
    [({"time": 3 * HOUR}, 7 * HOUR), ({"time": 8 * HOUR}, None), ({"until": 9 * HOUR}, 9 * HOUR)],
)
def test_a_resume_keeps_only_a_deadline_that_is_ahead(resumed, deadline):
    sim = night(task("A"))
    sim.feed(e.BatchResumed(**resumed))

    assert sim.batch.deadline.time == deadline


@pytest.mark.parametrize(("hour", "deadline"), [(3, 7 * HOUR), (8, None)])
def test_a_retry_in_the_morning_is_not_bound_by_the_night_of_an_ended_batch(hour, deadline):
    sim = night(task("A"), failure={"maxRetries": 0})
    sim.settle("A", "crashed")
    assert sim.batch.idle.phase == "failed"
    sim.feed(e.TaskRetried(task_id="A", time=hour * HOUR))

    assert sim.running() == ["A"] and sim.batch.deadline.time == deadline


def test_each_usage_limit_is_told_once():
    sim = night(task("A"), task("B"))

    def meet(id, moment, reset):
        call = {"task_id": id, "attempt": 1, "role": "worker", "agent": "x", "time": moment}
        figures = {"usage": None, "priced": True, "tool_calls": 0, "context_percent": None, "seconds": 1}
        ending = {"error": "limit", "fault": "rate_limit", "trace": None, "retry_at": reset or moment + 1}
        sim.feed(e.CallStarted(**call, model="", steerable=False))
        sim.feed(e.CallEnded(**call, **figures, **ending, usage_resets_at=reset))

    meet("A", MINUTE, None)
    assert a.Notify(0) not in sim.chores()
    meet("A", 2 * MINUTE, HOUR)
    sim.restart()
    meet("B", 3 * MINUTE, HOUR + 900)
    meet("B", HOUR + MINUTE, 6 * HOUR)

    assert [notice.time for notice in sim.batch.notifications.waiting] == [HOUR, 6 * HOUR]


@pytest.mark.parametrize(
    "message",
    [
        "API Error: Connection refused — a firewall or proxy may be blocking it (ECONNREFUSED)",
        "Connection error.: connect ECONNREFUSED 127.0.0.1:35881",
        "Reconnecting... waiting for network: Connection failed: error sending request",
        "exception TypeError: fetch failed sending request",
        "Cannot connect to API: ECONNREFUSED: Unable to connect. Is the computer able to access the url?",
        "getaddrinfo EAI_AGAIN provider.example",
        "Request timed out.",
        "terminated",
    ],
)
def test_the_signs_of_a_lost_network(message):
    assert classify_error(None, message) == classify_message(message) == "network"


def test_the_command_that_status_gives_after_a_network_hold_releases_it(tmp_path):
    sim = Simulation(task("A"))
    sim.feed(e.CallStarted(task_id="A", attempt=1, role="worker", agent="x", model="", steerable=False))
    sim.feed(sim.ending("A", "held").model_copy(update={"hold": "network"}))
    sim.settle()
    assert next_steps(status_of(sim, tmp_path)) == [
        "`taskplane orch-resume`, once the provider answers again"
    ]

    sim.feed(e.BatchResumed())
    assert sim.running() == ["A"]


@pytest.mark.parametrize(
    ("status", "message", "fault"),
    [
        (500, "Internal server error", "outage"),
        (400, "Unable to connect to the image's URL", "other"),
        (None, "required MCP servers failed to initialize: connection closed", "other"),
        (None, "the turn was terminated", "other"),
        (401, "connection closed", "login"),
        (503, "upstream connection error", "rate_limit"),
    ],
)
def test_what_is_no_lost_network(status, message, fault):
    assert classify_error(status, message) == fault


@pytest.fixture
def central_europe(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def moment(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


@pytest.mark.parametrize(
    ("now", "typed", "meant"),
    [
        *(("2030-01-10 23:00+01", typed, "2030-01-11 07:00+01") for typed in ("07:00", "7:00", " 7 A.M. ")),
        ("2030-01-10 06:59+01", "7am", "2030-01-10 07:00+01"),
        ("2030-01-10 07:00+01", "7am", "2030-01-11 07:00+01"),
        ("2030-01-10 06:00+01", "07:00:30", "2030-01-10 07:00:30+01"),
        ("2030-01-10 06:00+01", "7:30pm", "2030-01-10 19:30+01"),
        ("2030-01-10 06:00+01", "12pm", "2030-01-10 12:00+01"),
        *(("2030-01-10 06:00+01", typed, "2030-01-11 00:00+01") for typed in ("12am", "midnight", "24:00")),
        ("2030-01-10 06:00+01", "2030-01-14 7am", "2030-01-14 07:00+01"),
        ("2030-01-10 06:00+01", "2030-01-14T07:00:00.5Z", "2030-01-14 08:00+01"),
        ("2030-01-10 00:30+01", "20:00-05:00", "2030-01-10 02:00+01"),
        # The clocks go forward on March 31, and back on October 27.
        ("2030-03-30 23:00+01", "07:00", "2030-03-31 07:00+02"),
        ("2030-03-30 23:00+01", "02:30", "2030-03-31 03:30+02"),
        ("2030-10-26 23:00+02", "07:00", "2030-10-27 07:00+01"),
        ("2030-10-27 02:45+02", "02:30", "2030-10-27 02:30+01"),
    ],
)
def test_a_time_means_the_next_such_moment(central_europe, now, typed, meant):
    assert next_moment(typed, moment(now)) == moment(meant)


@pytest.mark.parametrize(
    "typed", ["", "7", "0700", "25:00", "7:60", "13pm", "0am", "soon", "8h", "2030-01-14", "2030-02-30 7am"]
)
def test_any_other_time_is_refused(typed):
    with pytest.raises(typer.BadParameter, match="is not a time; write one like 07:00"):
        next_moment(typed, moment("2030-01-10 06:00Z"))


def test_a_date_in_the_past_is_refused():
    with pytest.raises(typer.BadParameter, match="has passed"):
        next_moment("2030-01-09 07:00", moment("2030-01-10 06:00Z"))


def test_a_deadline_that_comes_after_the_end_keeps_its_time():
    sim = night(task("A-1"))
    sim.settle("A-1")
    assert sim.batch.has_ended

    apply(sim.batch, e.DeadlineReached(until=7 * HOUR, time=7 * HOUR))

    assert (sim.batch.deadline.time, sim.batch.deadline.is_reached) == (7 * HOUR, True)


def call(sim, **ending):
    start = e.CallStarted(task_id="A", attempt=1, role="worker", agent="x", model="", steerable=False)
    plain = dict.fromkeys(("usage", "context_percent", "error", "fault", "retry_at", "trace"))
    fields = dict(start, **plain, priced=True, tool_calls=0, seconds=1, type="call_ended") | ending
    sim.feed(start)
    sim.feed(e.CallEnded.model_construct(**fields))
    return [notice.text for notice in sim.batch.notifications.waiting]


def test_one_models_long_limit_does_not_hide_the_accounts():
    sim = night(task("A"))
    call(sim, limited_model="opus", usage_resets_at=168 * HOUR)

    assert call(sim, usage_resets_at=5 * HOUR) == [
        "x has reached a usage limit for opus, which resets at",
        "x has reached a usage limit, which resets at",
    ]


def test_the_first_call_without_a_price_is_notified():
    sim = night(task("A"))
    call(sim, usage=Usage(input_tokens=9), priced=False)

    (notice,) = call(sim, usage=Usage(input_tokens=9), priced=False)

    assert "no budget limits it" in notice
