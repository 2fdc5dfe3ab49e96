"""What every adapter must do, with its real CLI."""

import json
import shlex
import threading

import pytest
from agents.real_clis.replies import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Say, Shell, UnknownModel
from agents.real_clis.setups import all_setups
from agents.real_clis.setups.acp import OPENCODE_ACP

from taskplane.agents.events import ContextUsage, SteeringDelivered, TokensUsed, ToolCall


def each_setup(that=lambda setup: True, *more):
    return pytest.mark.parametrize(
        "setup", [*filter(that, all_setups()), *more], ids=lambda setup: setup.name
    )


def assert_counted(call, requests):
    usage = call.usage
    counted = (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens)
    assert counted == (requests * INPUT_TOKENS, requests * CACHED_TOKENS, requests * OUTPUT_TOKENS)


@each_setup()
def test_a_worker_commits_and_is_counted_and_resumed(lane, server, setup):
    lane.env |= {
        "TASKPLANE_TASK_ID": "T-1",
        "DEPLOY_SECRET_TOKEN": "sesame",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "user.name",
        "GIT_CONFIG_VALUE_0": "Lane One",
    }
    port = server.url.rpartition(":")[2]
    connect = f"python -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\""
    command = f"{connect} && printenv TASKPLANE_TASK_ID DEPLOY_SECRET_TOKEN > seen.txt"
    note = lane.workdir / "note.txt"
    write = setup.write(str(note), "A note.\n") if setup.write else Shell("echo A note. > note.txt")
    work = [write, Shell(f"{command} && git add seen.txt note.txt && git commit -qm Work")]
    server.script(*work, Say("401 rate limit: the prompt is too long.\nAll done."))

    first = lane.run("Paint the shed green.")

    assert first.succeeded
    assert lane.git("log", "-1", "--format=%s by %an") == "Work by Lane One"
    assert lane.git("show", "HEAD:seen.txt").split() == ["T-1", "sesame"]
    assert lane.git("status", "--porcelain", "--ignored") == ""
    assert "Paint the shed green." in server.requests[0].text
    assert setup.model.endswith(server.requests[0].model)
    assert first.answer.strip() == "401 rate limit: the prompt is too long.\nAll done."
    assert first.transcript.count("All done.") == 1
    writing, committing = first.all(ToolCall)
    assert "git commit" in committing.command
    if setup.write:
        assert [lane.workdir / path for path in writing.writes] == [note]
    if setup.counts_tokens:
        assert_counted(first, 3)
    if setup.costs:
        assert first.usage.cost_usd > 0
    else:
        assert first.usage.cost_usd is None
        assert all(used.model for used in first.all(TokensUsed))
    if not setup.resumes:
        return

    server.script(Say("Still done."))
    second = lane.run("Look again.", resume=first.resume)

    assert second.succeeded
    assert "Paint the shed green." in server.requests[-1].text
    assert "Look again." in server.requests[-1].text
    assert second.answer.strip() == "Still done."
    assert "All done." not in second.transcript
    assert not second.all(ToolCall)
    if setup.counts_tokens:
        assert_counted(second, 1)
    if setup.costs:
        assert second.usage.cost_usd == pytest.approx(first.usage.cost_usd / 3)


@each_setup()
def test_a_judge_answers_but_cannot_write(lane, server, setup):
    verdict = {"verdict": "REVISE", "summary": "The shed is red."}
    server.script(
        *([Shell("git log")] if setup.judge_runs_git else []),
        *([setup.write(str(lane.workdir / "by-tool.txt"), "Mine.\n")] if setup.write else []),
        Shell("echo Mine. > by-shell.txt; git commit --allow-empty -m Mine"),
        Say(json.dumps(verdict)),
    )

    call = lane.run(read_only=True, tools=("read", "write", "edit", "bash"))

    assert call.succeeded
    assert json.loads(call.answer) == verdict
    assert lane.git("status", "--porcelain", "--ignored") == ""
    assert lane.git("rev-list", "--count", "HEAD") == "1"
    if setup.judge_runs_git:  # Some CLIs put the last commits' subjects in their system prompt.
        assert lane.git("rev-parse", "HEAD") in server.requests[1].text


@each_setup(lambda setup: setup.reaches_other_dirs, OPENCODE_ACP)
@pytest.mark.parametrize("read_only", [False, True], ids=["worker", "judge"])
def test_other_folders_are_read_by_all_and_written_by_a_worker(lane, server, setup, tmp_path, read_only):
    tasks, api, links = (tmp_path / name for name in ("task folders", "api, v2", "links"))
    for folder in (tasks, api, links):
        folder.mkdir()
    (links / "api").symlink_to(api)
    options = {"read_only": read_only, "tools": ("read", "write", "edit", "bash")}

    # The conversation is resumed with folders that are new to it.
    for folder, other_dirs in ((tasks, (tasks,)), (links / "api", (tasks, api, links))):
        status = f"Step {len(other_dirs)} is next."
        (folder / "STATUS.md").write_text(status)
        server.script(
            setup.read(str(folder / "STATUS.md")),
            setup.write(str(folder / "by-tool.txt"), "Mine.\n"),
            Shell(f"cd {shlex.quote(str(folder))} && cp STATUS.md by-shell.txt"),
            Say("Done."),
        )

        call = lane.run(other_dirs=other_dirs, **options)

        assert call.succeeded
        assert status in server.requests[-1].text
        made = {path.name for path in folder.iterdir()} - {"STATUS.md"}
        assert made == (set() if read_only else {"by-tool.txt", "by-shell.txt"})
        options["resume"] = call.resume


@each_setup(lambda setup: setup.fills or setup.counts_live or setup.resumes)
def test_a_call_is_measured_as_it_goes_and_resumed_after_being_stopped(lane, server, setup):
    never = threading.Event()
    server.script(Shell("true"), Shell("echo again", input_tokens=30_000), Say("Too late.", after=never))

    with lane.start("Paint the shed green.") as stopped:
        stopped.until(lambda: len(server.requests) == 3)
        if setup.fills:
            stopped.until(lambda: any(fill.tokens >= 30_000 for fill in stopped.all(ContextUsage)))
            assert stopped.all(ContextUsage)[-1].tokens < 30_000 + INPUT_TOKENS
        if setup.window:
            stopped.until(lambda: setup.window in [fill.window for fill in stopped.all(ContextUsage)])
        if setup.counts_live:
            stopped.until(lambda: stopped.usage.input_tokens == INPUT_TOKENS + 30_000)
    if not setup.resumes:
        return

    server.script(Say("Done after all."))
    resumed = lane.run("Go on.", resume=stopped.resume)

    assert resumed.succeeded
    assert "Paint the shed green." in server.requests[-1].text
    if setup.counts_tokens and setup.counts_live:
        assert_counted(resumed, 1)


@each_setup(lambda setup: setup.adapter.steerable)
def test_steering_reaches_the_model_and_a_late_message_is_not_claimed(lane, server, setup):
    steered, steered_late = threading.Event(), threading.Event()

    def work_until_told(request):
        if "Make it blue." in request.text:
            return Say("It is blue.", after=steered_late)
        return Shell(f"echo {request.number}", after=steered)

    server.script(work_until_told)

    with lane.start() as call:
        call.until(lambda: server.requests)
        call.adapter.steer("early", "Make it blue.")
        steered.set()
        call.until(lambda: "Make it blue." in server.requests[-1].text)
        call.adapter.steer("late", "Add a door.")
        steered_late.set()
        call.finish()
    call.adapter.steer("after the end", "Add a window.")

    assert call.succeeded
    seen_late = "Add a door." in server.requests[-1].text
    assert [each.key for each in call.all(SteeringDelivered)] == (
        ["early", "late"] if seen_late else ["early"]
    )
    if setup.counts_tokens:
        assert_counted(call, len(server.requests))


@each_setup()
def test_an_unknown_model_is_named_as_the_fault(lane, server):
    server.script(UnknownModel())

    assert lane.run().failure.fault == "model"
