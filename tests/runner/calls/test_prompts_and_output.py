"""What agents are given, and what becomes of what they print."""

import json
import re
import sys

import pytest

SECRET = "hunter2-s3cr3t/+="
RUNNER = r"\S*python\S* .*-m taskplane.runner.main"


def test_the_configs_standards_and_commands_reach_worker_and_reviewer(project):
    runner = {
        "standards": {"docs": ["STYLE.md"], "rules": ["No globals"]},
        "standardsOverrides": {"general": {"rules": ["No {{ magic }}"]}, "other": {"docs": ["OTHER.md"]}},
        "referenceDocs": {"deploys": "docs/deploy.md"},
        "neverLoad": ["HUGE.md"],
        "testing": {"commands": {"unit": "make unit"}},
    }
    project.configure(runner=runner, merge={"verify": ["true"]})
    project.task("TP-1", header="## Review Level: 1")
    project.script("TP-1", "verdict APPROVE", role="reviewer")
    project.finish()
    for prompt in (project.prompt("TP-1"), project.prompt("TP-1", role="reviewer")):
        assert all(
            each in prompt for each in ("STYLE.md", "No {{ magic }}", "deploys: docs/deploy.md", "HUGE.md")
        )
        assert "No globals" not in prompt and "OTHER.md" not in prompt
    assert "unit: `make unit`" in project.prompt("TP-1")


def test_guidance_files_add_to_a_prompt_or_replace_its_advice(project):
    project.configure(runner={"worker": {"thinking": "on", "tools": "read,write,edit,bash,grep,find,ls"}})
    front = "\ufeff---\r\nname: task-worker\r\n# model: old\r\nmodel: fast\r\ntools: read, bash\r\n---\r\n"
    project.write(".pi/agents/task-worker.md", f"{front}<!-- A hint -->\r\nPrefer small files.\r\n")
    project.write("agents/task-reviewer.md", "---\nstandalone: true\n---\nJudge only the names.\n")
    project.task(
        "TP-1",
        'echo "$TASKPLANE_MODEL $TASKPLANE_THINKING $TASKPLANE_TOOLS" > seen; tick',
        header="## Review Level: 1",
    )
    project.script("TP-1", "verdict APPROVE", role="reviewer")
    project.finish()

    worker, reviewer = project.prompt("TP-1"), project.prompt("TP-1", role="reviewer")
    assert "## Project-Specific Guidance\n\nPrefer small files." in worker and "A hint" not in worker
    assert "## How to work" in worker and project.landed("seen") == "fast high read,bash\n"
    assert "Judge only the names." in reviewer and "Report only what you have checked" not in reviewer
    assert "# Task: TP-1" in reviewer and '"APPROVE"' in reviewer


def test_paths_into_the_checkout_lead_into_the_lane_and_a_write_there_is_warned_of(project):
    project.configure(runner={"worker": {"agent": "stream"}})
    stray = json.dumps(f"{project.root}/notes.md")[1:-1].replace("'", "'\\''")
    tools = f"tool Write file_path '{stray}'; tool Read file_path '{stray}'; tool Write file_path mine"
    does = f"pwd > lane; {tools}; tick"
    project.task("TP-1", does, header=f"Edit `{project.root}/src/a.py`.")
    write = f"cat > \"$(cat <<'END'\n{project.root}/by-shell\nEND\n)\""
    script = f"### Step 1: Write\n\n- [ ] x\n\n```sh\n{write}\n```\n"
    project.task("TP-2", header="**Agent:** shell", steps=script)
    project.commit()
    before = project.checkout()
    project.run("orch", "all")

    assert f"Edit `{project.landed('lane').strip()}/src/a.py`." in project.prompt("TP-1")
    assert [remark["text"] for remark in project.about("TP-1")["remarks"]] == [
        f"check your checkout: an agent wrote to {project.root}/notes.md"
    ]
    assert project.landed("by-shell") == "" and project.checkout() == before


@pytest.mark.real_exec
def test_secrets_reach_agents_by_environment_and_stay_out_of_every_record(project):
    project.pass_secrets(DEPLOY_TOKEN=SECRET, DATABASE_URL="postgres://app:pa55w0rd-db@db/app")
    leak = 'echo "token $DEPLOY_TOKEN at $DATABASE_URL"'
    project.configure(
        merge={"verify": [f"{leak}; test ! -f out/TP-1"]},
        worktrees={"setup": [leak]},
        failure={"maxRetries": 1},
    )
    project.task(
        "TP-1", f"{leak}; [ $CALL != 1 ] || {{ hold; exit 1; }}; work; tick", header="## Review Level: 1"
    )
    project.script("TP-1", 'verdict APPROVE "I saw $DEPLOY_TOKEN"', role="reviewer")
    project.start("TP-1")
    project.run("orch-steer", "TP-1", f"Use {SECRET}")
    assert not [line for line in project.command_lines().values() if SECRET in line]
    pane = project.tmux("capture-pane", "-p", "-t", f"={project.about('TP-1')['sessionName']}:")
    project.release("TP-1")
    output = project.run("orch-wait", code=1)

    assert "token [redacted] at postgres://app:[redacted]@db/app" in pane
    records = [
        path.read_bytes().decode(errors="replace") for path in project.root.glob(".pi/**/*") if path.is_file()
    ]
    for text in (output, pane, project.git("log", "--all", "-p"), *records):
        assert SECRET not in text and "pa55w0rd-db" not in text


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.real_exec
def test_a_gigabyte_of_output_and_broken_lines_leave_the_runner_small_and_alive(project):
    project.configure(runner={"worker": {"agent": "stream"}})
    garbage = r"""printf '{"type": "assis\n\377\376\n[1]\n{"type": 7}\n'; say 'Still \u001b[2Jhere'"""
    flood = "yes | head -c 400000000; head -c 400000000 /dev/zero; echo; yes | head -c 250000000 >&2"
    project.task("TP-1", f"{garbage}; {flood}; hold; work; tick")
    project.start("TP-1")
    (runner,) = [pid for pid, line in project.command_lines().items() if re.match(RUNNER, line)]
    with open(f"/proc/{runner}/status") as status:  # noqa: PTH123
        peak_mb = int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) / 1024
    project.release("TP-1")
    project.run("orch-wait")
    (log,) = project.root.glob(".pi/runtime/*/logs/TP-1.log")
    assert peak_mb < 150 and log.stat().st_size < 10_000_000
    assert "Still here" in log.read_text() and "the rest is left out" in log.read_text()


def test_a_long_prompt_of_many_lines_arrives_whole(project):
    project.task("TP-1", header="--help\n" + "A line of the mission.\n" * 20_000)
    project.finish()
    assert project.prompt("TP-1").count("A line of the mission.") == 20_000


@pytest.mark.real_exec
def test_an_agent_that_wants_a_dialog_fails_with_its_words_and_gets_no_key(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "echo 'Do you trust this folder? [y/n]'; read -r key < /dev/tty; work; tick")
    assert "Do you trust this folder?" in project.finish(code=1)
