"""What a task costs, in things that can be counted."""

import json

from support.project import eventually

MOST_GIT_CALLS = 25


def test_a_clean_task_takes_few_git_calls(project):
    trace = project.control / "trace"
    project.env["GIT_TRACE2_EVENT"] = str(trace)
    for n, after in ((1, []), (2, ["TP-1"]), (3, ["TP-2"])):
        project.task(f"TP-{n}", """echo '{"event": "agent"}' >> "$GIT_TRACE2_EVENT"; work; tick""", after)
    project.finish()

    events = [json.loads(line) for line in trace.read_text().splitlines()]
    _, second, third = (n for n, each in enumerate(events) if each["event"] == "agent")
    calls = [each["argv"][3:] for each in events[second:third] if each["event"] == "start"]
    assert 0 < len(calls) <= MOST_GIT_CALLS, calls


def test_packed_refs_are_seen_like_loose_ones(project):
    project.task("TP-1", "work; git add -A; git commit -qm Mine; git pack-refs --all; [ $CALL != 1 ]; tick")
    (hook := project.root / ".git/hooks/post-commit").write_text("#!/bin/sh\ngit pack-refs --all\n")
    hook.chmod(0o755)
    project.finish()
    assert project.landed("out/TP-1") and project.branches() == ["main", project.state()["orchBranch"]]


def test_a_chatty_agent_does_not_flood_the_journal(project):
    project.configure(runner={"worker": {"agent": "stream"}})
    chatter = 'tool Read file_path "file$n"; say "line $n"; echo "Note $n" >> "$TASKPLANE_TASK_DIR/STATUS.md"'
    project.task("TP-1", f"hold; for n in $(seq 2000); do {chatter}; done; hold end; work; tick")
    project.start("TP-1")
    project.release("TP-1")
    eventually(lambda: any(each["toolCalls"] == 2000 for each in project.events("call_progressed")))
    project.release("end")
    project.run("orch-wait")

    (call,) = project.events("call_ended")
    assert len(project.events("call_progressed")) <= call["seconds"] + 1
    assert len(project.events("boxes_counted")) <= 3


def test_among_many_lanes_one_that_has_spent_its_share_says_so_in_time(project):
    project.configure(runner={"worker": {"agent": "stream"}}, lanes={"maxLanes": 64}, budget={"batchUsd": 1})
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", "request 1000; hold; request 200000; hold end; work; tick")
    project.start("TP-1", "TP-2")
    eventually(lambda: project.state()["costUsd"])
    project.release("TP-2")
    eventually(lambda: project.state()["costUsd"] > 0.5)
    project.release("TP-1", "end")
    project.run("orch-wait")
    assert sorted(project.calls()) == ["TP-1", "TP-2"]
