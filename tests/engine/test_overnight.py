"""A batch on a laptop: kept awake, put to sleep, cut off from the network, and given until morning."""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime

import psutil
import pytest
from support.project import eventually

CLAUDE = {"worker": {"agent": "stream"}}
OFFLINE = 'fail null "API Error: Unable to connect to API (ENOTFOUND)"'
NOTIFY = {"notify": 'cat >> "$CONTROL/notices"'}
# It takes its flags, and then runs its command.
INHIBITS = 'echo "$*" >> "$CONTROL/asked"; while [ "${1#-}" != "$1" ]; do shift; done; "$@"'


def notices(project):
    return [json.loads(line) for line in (project.control / "notices").read_text().splitlines()]


def asked(project):
    return (project.control / "asked").read_text().splitlines()


def holders(project, name):
    return [line for line in project.command_lines().values() if f"bin/{name} " in line]


def in_seconds(seconds):
    """The moment, and how to type it."""
    moment = int(time.time()) + seconds
    return moment, datetime.fromtimestamp(moment, UTC).isoformat()


def freeze(project, seconds):
    frozen = project.processes()
    for process in frozen:
        with suppress(psutil.Error):
            process.suspend()
    time.sleep(seconds)
    for process in reversed(frozen):
        with suppress(psutil.Error):
            process.resume()


@pytest.mark.real_exec
def test_the_machine_is_kept_awake_while_the_batch_works_and_no_longer_than_its_engine_lives(project):
    usage = '[ "$1" != --help ] || { echo "  --no-ask-password"; exit; }'
    polkit = 'case "$*" in *sleep*) echo "Access denied" >&2; exit 1;; esac'
    project.program("systemd-inhibit", f"{usage}; {polkit}; {INHIBITS}")
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    eventually(lambda: holders(project, "systemd-inhibit"))
    assert asked(project) == ["--no-ask-password --what=idle --who=Taskplane --why=A batch is running cat"]

    project.kill_engine()
    eventually(lambda: not holders(project, "systemd-inhibit"))

    project.program("systemd-inhibit", 'echo "Failed to connect to bus" >&2; exit 1')
    project.program("caffeinate", INHIBITS)
    project.run("orch-resume", "--detach")
    eventually(lambda: holders(project, "caffeinate"))
    assert asked(project)[1:] == ["-i -s cat"]

    project.configure(lanes={"keepAwake": False})
    eventually(lambda: not holders(project, "caffeinate"))
    project.configure()
    eventually(lambda: holders(project, "caffeinate"))
    project.release("TP-1")
    project.run("orch-wait")
    project.assert_tidy()


@pytest.mark.real_exec
def test_a_sleep_longer_than_every_timeout_costs_nothing(project):
    waits = 'touch "$CONTROL/holding-{0}"; until [ -e "$CONTROL/release-{0}" ]; do sleep 0.05; done'
    project.configure(
        failure={"maxRetries": 0, "stallTimeout": 0.2, "maxWorkerMinutes": 0.2},
        merge={"verify": [f"[ ! -e out ] || {{ {waits.format('check')}; }}"], "timeoutMinutes": 0.2},
        worktrees={"beforeTask": [f'[ "$TASKPLANE_LANE" != 3 ] || {{ {waits.format("setup")}; }}']},
        verification={"flakyReruns": 0},
        lanes={"maxLanes": 4},
        rateLimit={"backoffSeconds": 0.1},
    )
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", "[ $CALL != 1 ] || { hold; exit 1; }; work; tick")  # Its request has died.
    project.task("TP-3")
    project.task("TP-4")
    project.start("TP-1", "TP-2", "setup", "check")

    freeze(project, 14)
    eventually(lambda: project.state()["sleptMs"])
    project.release("TP-1", "TP-2", "setup", "check")
    output = project.run("orch-wait")

    assert "The machine slept for 1" in output and project.state()["verified"]
    assert not project.events("task_requeued")
    assert sorted(project.calls()) == ["TP-1", "TP-2", "TP-2", "TP-3", "TP-4"]
    (slept,) = project.events("machine_slept")
    assert slept["end"] - slept["start"] >= 14_000
    first = project.about("TP-1")
    lane_seconds = project.json("report")["tasks"][0]["laneSeconds"]
    assert first["calls"][0]["seconds"] < 12
    assert lane_seconds <= (first["endedAt"] - first["startedAt"]) / 1000 - 14


def test_a_lost_network_is_waited_out_at_no_cost_and_only_an_error_event_says_so(project):
    project.configure(runner=CLAUDE, failure={"maxRetries": 0}, rateLimit={"backoffSeconds": 0.05})
    command = "**Agent:** scripted"
    project.task("TP-1", f'[ $CALL -gt 4 ] || {{ say Hello; {OFFLINE}; }}; echo "$ARGUMENTS" > argv; tick')
    project.task("TP-2", "[ $CALL -gt 2 ] || exit 75; work; tick", header=command)
    project.task("TP-3", "echo 'connect ECONNREFUSED: fetch failed' >&2; exit 1", header=command)
    project.finish(code=1)

    assert project.statuses() == {"TP-1": "succeeded", "TP-2": "succeeded", "TP-3": "failed"}
    assert project.calls().count("TP-3") == 1 and not project.events("task_requeued")
    assert "--resume talk-" in project.landed("argv")
    ends, starts = (
        [each["time"] for each in project.events(type) if each["taskId"] == "TP-1"]
        for type in ("call_ended", "call_started")
    )
    assert all(starts[n + 1] - ends[n] >= 50 * 2**n for n in range(4))


def test_paid_calls_that_are_always_cut_off_do_not_go_on_all_night(project):
    project.configure(runner=CLAUDE, rateLimit={"backoffSeconds": 0.001})
    project.task("TP-1", f"tool Read file_path a.py; {OFFLINE}")
    assert "cut off 30 calls" in project.finish(code=3)
    assert len(project.calls()) == 30


def test_the_wait_for_the_network_is_capped_and_shown_and_gives_way_to_a_pause_and_an_abort(project):
    project.configure(runner=CLAUDE, rateLimit={"backoffSeconds": 3600})
    project.task("TP-1", f"work; {OFFLINE}")
    project.start()
    wait = eventually(lambda: project.about("TP-1")["waitingFor"])
    assert wait["cause"] == "network" and 240 < wait["until"] / 1000 - time.time() <= 300
    status = project.run("orch-status")
    assert "stream has lost the network; the next try is at" in status and "ENOTFOUND" in status

    project.run("orch-pause")
    project.run("orch-wait", code=3)
    project.run("orch-resume", "--detach")
    eventually(lambda: len(project.events("agent_awaited")) == 2)
    project.run("orch-abort")
    assert project.saved("TP-1", "out/TP-1") and project.calls() == ["TP-1"] * 2
    project.assert_tidy()


def test_until_lets_running_tasks_land_ends_the_waits_and_pauses(project):
    project.configure(lanes={"maxLanes": 3}, supervisor=NOTIFY)
    reset, stream = int(time.time()) + 7200, "**Agent:** stream"
    project.task("TP-1", "hold; work; tick")
    for id in ("TP-2", "TP-3"):
        project.task(id, f"[ $CALL != 1 ] || {{ hold; limit {reset}; }}; work; tick", header=stream)
    project.task("TP-4")
    assert "is not a time; write one like" in project.run("orch", "all", "--until", "7", code=2)
    morning, typed = in_seconds(3600)
    project.start("TP-1", "TP-2", "TP-3", options=["--until", typed])
    project.release("TP-2", "TP-3")
    eventually(lambda: project.about("TP-2")["waitingFor"] and project.about("TP-3")["waitingFor"])

    project.kill_engine()
    project.run("orch-resume", "--detach")
    assert project.state()["until"] == morning * 1000
    assert "Nothing new starts after" in project.run("orch-status")

    project.run("orch-resume", "--detach", "--until", in_seconds(6)[1])
    project.await_status("TP-2", "pending")
    project.release("TP-1")
    output = project.run("orch-wait", code=3)

    assert "(--until), so nothing new starts" in output and "`taskplane orch-resume` continues" in output
    assert "stopped waiting for stream at" in project.about("TP-2")["exitReason"]
    assert project.statuses() == {"TP-1": "succeeded", **dict.fromkeys(["TP-2", "TP-3", "TP-4"], "pending")}
    assert sorted(project.calls()) == ["TP-1", "TP-2", "TP-3"]
    limit, pause = notices(project)
    assert limit["resetAt"] == reset * 1000 and limit["message"].count("has reached a usage limit") == 1
    assert pause["phase"] == "paused" and "it was to run until" in pause["message"]

    project.run("orch-resume", "--force")  # For the limit.
    assert project.state()["until"] is None


def test_a_deadline_that_passes_with_no_engine_binds_the_next_one(project):
    project.configure(lanes={"maxLanes": 1})
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2")
    project.start("TP-1")
    moment, typed = in_seconds(6)
    project.run("orch-resume", "--detach", "--until", typed)
    project.kill_engine()
    project.release("TP-1")
    eventually(lambda: time.time() > moment)

    project.run("orch-steer", "TP-2", "Take your time")
    project.run("orch-wait", code=3)
    assert project.statuses() == {"TP-1": "succeeded", "TP-2": "pending"}
    project.run("orch-resume")
