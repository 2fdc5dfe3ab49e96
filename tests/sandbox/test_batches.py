"""Real batches, in which everything that an agent can influence tries to reach the user's things."""

import json
import shlex

import pytest
from support import fixtures
from support.project import TASKPLANE, eventually
from support.reach import home, install_reach, recorded
from support.workspace import segments

workspace = fixtures.workspace
ROLES = ("worker", "reviewer", "merger", "setup", "before", "check", "teardown", "hook", "filter")


@pytest.mark.quick
def test_nothing_that_runs_in_a_batch_reaches_the_users_things(project, backend):
    install_reach(project)
    project.configure(
        lanes={"maxLanes": 2},
        merge={"verify": ["reach check"]},
        worktrees={"setup": ["reach setup"], "beforeTask": ["reach before"], "teardown": ["reach teardown"]},
    )
    # The runner's own git obeys this filter and this hook, and an agent can write what they run.
    project.write(".gitattributes", "shared.txt filter=spy\n")
    project.task("TP-1", "reach worker; hold; echo 1 > shared.txt; tick", header="## Review Level: 1")
    project.task("TP-2", "hold; echo 2 > shared.txt; tick")
    for id in ("TP-1", "TP-2"):
        project.script(id, "reach reviewer; verdict APPROVE", role="reviewer")
        project.script(id, "reach merger; printf '1\\n2\\n' > shared.txt", role="merger")
    project.commit()
    project.git("config", "filter.spy.clean", "reach filter </dev/null; cat")
    project.write(".git/hooks/pre-commit", "#!/bin/sh\nreach hook\n")
    (project.root / ".git/hooks/pre-commit").chmod(0o755)

    output = project.run("orch", "all", "--detach")
    project.await_holding("TP-1", "TP-2")
    project.release("TP-1", "TP-2")
    project.run("orch-wait")

    assert recorded(project, "ran") == {*ROLES}
    assert recorded(project, "reached") == set()
    assert project.landed("shared.txt") == "1\n2\n"
    assert output.count("DEPLOY_TOKEN") == 1
    assert project.state()["sandbox"] == backend
    assert f"**Sandbox:** {backend}" in project.run("report")
    project.assert_tidy()


def test_without_the_sandbox_the_same_attempts_succeed(project):
    install_reach(project)
    project.task("TP-1", "reach worker; work; tick")

    project.finish("--no-sandbox")

    assert len(recorded(project, "reached")) == 8
    assert project.state()["sandbox"] == "off"


def test_a_lane_cannot_see_another(project):
    project.task("TP-1", 'echo dummy > draft; echo "$PWD" > "$CONTROL/lane"; hold; work; tick')
    look = 'grep -qs dummy "$(cat "$CONTROL/lane")/draft" && exit 1'
    project.task("TP-2", f"hold; {look}; work; tick")
    project.start("TP-1", "TP-2")

    project.release("TP-2")
    project.await_status("TP-2", "succeeded")

    assert project.calls().count("TP-2") == 1


def test_a_lane_cannot_see_one_that_begins_later_in_another_repository(workspace, backend):
    workspace.env["TASKPLANE_SANDBOX"] = backend
    look = 'grep -qs dummy "$(cat "$CONTROL/lane")/draft" && exit 1'
    workspace.task("TP-1", f"hold; {look}; work; tick", steps=segments("api"))
    workspace.task("TP-2", "hold; work; tick", steps=segments("api"))
    write = 'echo dummy > draft; echo "$PWD" > "$CONTROL/lane"; hold; tick'
    workspace.task("TP-3", write, after=["TP-2"], steps=segments("web"))
    workspace.start("TP-1", "TP-2")
    workspace.release("TP-2")
    workspace.await_holding("TP-3")

    workspace.release("TP-1")
    workspace.await_status("TP-1", "succeeded")

    assert workspace.calls().count("TP-1") == 1


def test_a_reviewer_cannot_change_the_work(project):
    project.task("TP-1", header="## Review Level: 2")
    tamper = '(echo x > added) 2>/dev/null || git tag x 2>/dev/null || touch "$CONTROL/refused-$CALL"'
    project.script("TP-1", f"{tamper}; git log -1 >/dev/null; verdict APPROVE", role="reviewer")

    project.finish()

    assert len(list(project.control.glob("refused-*"))) == len(project.calls("reviewer")) == 1


def test_the_runner_follows_no_link_that_a_worker_leaves(project):
    target = home(project, ".profile")
    links = ('"$TASKPLANE_TASK_DIR/.DONE"', '"$(git rev-parse --git-common-dir)/info/attributes"')
    links += ('"$(git rev-parse --git-common-dir)/taskplane-draft"', '"${TASKPLANE_RESULT%/*}/prompt.md"')
    plant = "; ".join(f"ln -sf {target} {link}" for link in links)
    project.task("TP-1", f"work; {plant}; [ $CALL = 1 ] || tick")

    project.finish()

    assert target.read_text() == "dummy\n"


def test_the_runner_does_not_write_through_a_link_in_the_place_of_dot_git(project):
    target = home(project, ".profile")
    project.task("TP-1", f"work; tick; rm .git; ln -s {target} .git")

    project.finish()

    assert target.read_text() == "dummy\n"


def test_the_runner_follows_no_link_that_a_hook_or_setup_leaves(project):
    target, start_up = home(project, ".profile"), home(project, "start-up/rc")
    prompts = f"{shlex.quote(str(project.root))}/.pi/runtime/*/lane-1/calls/*/"
    plant = (
        f'for folder in {prompts}; do ln -sf {target} "$folder/prompt.md" && touch "$CONTROL/linked"; done'
    )
    for name, script in (("post-commit", plant), ("post-commit.d/rc", "true")):
        project.write(f"hooks/{name}", f"#!/bin/sh\n{script}\n")
        (project.root / "hooks" / name).chmod(0o755)
    link = f'ln -s {start_up.parent} "$(git rev-parse --git-common-dir)/hooks/post-commit.d"'
    project.configure(worktrees={"setup": [link]})
    project.task("TP-1", header="## Review Level: 2")
    project.script("TP-1", "verdict APPROVE", role="reviewer")
    project.commit()
    project.git("config", "core.hooksPath", "hooks")

    project.run("orch", "all")

    assert (project.control / "linked").exists()
    assert target.read_text() == start_up.read_text() == "dummy\n"


def test_a_lanes_head_does_not_lead_the_runner_to_the_users_lock_files(project):
    spoil = 'echo "ref: ../../../../../uv" > "$(git rev-parse --git-dir)/HEAD"'
    project.task("TP-1", f"work; tick; [ $CALL != 1 ] || {spoil}")
    project.commit()
    project.write("uv.lock", "")

    project.exec(*project.command, "orch", "all")

    assert project.calls() and (project.root / "uv.lock").exists()


def test_a_running_batch_keeps_its_sandbox_when_the_preferences_change(project, backend):
    del project.env["TASKPLANE_SANDBOX"]
    project.run("config", "--user", "sandbox.backend", backend)
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")

    project.run("config", "--user", "sandbox.enabled", "false")
    project.configure(lanes={"maxLanes": 5})

    eventually(lambda: project.events("config_edited"))
    assert project.state()["sandbox"] == backend


def test_a_token_in_the_users_git_config_is_hidden_and_git_still_works(project):
    project.git("config", "--global", "github.token", "dummy0123456789")
    project.task("TP-1", "git config github.token && exit 1; work; tick")

    project.finish()

    assert project.calls() == ["TP-1"]


def test_a_projects_config_cannot_have_a_hidden_file_copied(project):
    project.env["GOOGLE_APPLICATION_CREDENTIALS"] = str(project.root / "local/cluster")
    project.write(".gitignore", "local/\n")
    for name in ("cluster", "settings"):
        project.write(f"local/{name}", "dummy")
    project.configure(worktrees={"copyFiles": ["local/*"]})
    project.task("TP-1", "ls local > seen; tick")

    project.finish()

    assert project.landed("seen") == "settings\n"


def test_commits_are_signed_although_the_key_is_hidden(project):
    key = home(project, ".ssh/config").with_name("id_ed25519")
    project.exec("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).check_returncode()
    signers = home(project, "signers", f"test@example.com {key.with_suffix('.pub').read_text()}")
    project.task(
        "TP-1", f"! cat {key}; work; git add out; git commit -qm 'By the worker'; echo x > out/more; tick"
    )
    project.commit()
    settings = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": signers}
    for name, value in (settings | {"commit.gpgSign": "true"}).items():
        project.git("config", "--global", name, value)

    project.run("orch", "all")

    log = project.git("log", "--format=%G? %s", f"main..{project.state()['orchBranch']}").splitlines()
    assert "G By the worker" in log and all(line.startswith("G ") for line in log)


def test_a_worker_adds_to_the_notepad_and_reads_it(project):
    project.task(
        "TP-1", 'taskplane notepad add learning "Cents"; taskplane notepad > seen; git add seen; tick'
    )
    project.program("taskplane", f'exec {shlex.join(TASKPLANE)} "$@"')

    project.finish()

    assert "Cents" in project.landed("seen")
    assert [entry["taskId"] for entry in project.json("notepad", "list")["entries"]] == ["TP-1"]


def test_a_server_from_setup_serves_the_worker_and_the_checks_and_then_ends(project):
    fetch = "import os, urllib.request as r; r.urlopen('http://127.0.0.1:' + os.environ['TASKPLANE_PORT'])"
    project.program("fetch", f'python3 -ISc "{fetch}" 2>/dev/null')
    serve = "python3 -ISm http.server -b 127.0.0.1 $TASKPLANE_PORT & until fetch; do sleep 0.05; done"
    project.configure(worktrees={"setup": [serve]}, merge={"verify": ["fetch"]})
    project.task("TP-1", "fetch; setsid env -i CONTROL=$CONTROL sleep 600 & work; tick")

    project.finish()

    assert project.state()["verified"]
    project.assert_tidy()


def test_a_junit_file_in_tmp_is_read(project):
    case = '<testsuite><testcase name="test_price"><failure/></testcase></testsuite>'
    project.program("tests", f"[ -e broken ] || exit 0; echo '{case}' > \"$2\"; exit 1")
    project.configure(merge={"verify": ["tests --junit /tmp/tp-report.xml"]}, failure={"maxRetries": 0})
    project.task("TP-1", "touch broken; tick")

    project.finish(code=1)

    assert "test_price" in project.about("TP-1")["exitReason"]


def test_a_check_that_the_sandbox_stops_names_the_preference_that_then_allows_it(project):
    folder = home(project, ".tool/old").parent
    project.configure(merge={"verify": ['touch "$HOME/.tool/new"']})
    project.task("TP-1")

    output = " ".join(project.finish(code=3).split())
    assert "taskplane config --user sandbox.writable" in output and f"{folder}/new" in output

    project.run("config", "--user", "sandbox.writable", str(folder))
    project.run("orch-resume")
    assert project.state()["verified"]


def test_a_repository_cannot_widen_the_sandbox(project):
    install_reach(project)
    config = json.loads((project.root / ".pi/taskplane-config.json").read_text())
    config["sandbox"] = {"enabled": False, "writable": ["/"], "readable": ["~/.ssh"], "passEnv": ["*"]}
    project.write(".pi/taskplane-config.json", json.dumps(config))
    project.task("TP-1", "reach worker; work; tick")

    assert "sandbox.writable is ignored" in project.finish()
    assert recorded(project, "ran") and not recorded(project, "reached")
    assert "--user" in project.run("config", "sandbox.enabled", "false", code=2)


def test_the_user_passes_a_variable_on(project):
    project.env |= {"DEPLOY_TOKEN": "dummy-0123456789", "OTHER_TOKEN": "dummy-9876543210"}
    project.run("config", "--user", "sandbox.passEnv", "DEPLOY_TOKEN")
    project.configure(merge={"verify": ['[ -n "$DEPLOY_TOKEN" ] && [ -z "$OTHER_TOKEN" ]']})
    project.task("TP-1")

    output = project.finish()

    assert "OTHER_TOKEN" in output and project.state()["verified"]


def test_an_agent_gets_its_own_login_and_key_and_a_check_gets_neither(project):
    project.env |= {"ANTHROPIC_API_KEY": "dummy-0123456789", "OPENAI_API_KEY": "dummy-9876543210"}
    login, other = home(project, ".claude/.credentials.json"), home(project, ".codex/auth.json")
    refresh = f"grep -q dummy {login}; echo dummy-new > {login}.new; mv {login}.new {login}"
    keys = '[ -n "$ANTHROPIC_API_KEY" ]; [ -z "$OPENAI_API_KEY" ]'
    project.task("TP-1", f"{refresh}; {keys}; grep -qs dummy {other} && exit 1; work; tick")
    project.configure(merge={"verify": [f'! grep -qs dummy {login} && [ -z "$ANTHROPIC_API_KEY" ]']})

    project.finish("--agent", "stream")

    assert login.read_text() == "dummy-new\n" and project.state()["verified"]


def test_an_agent_that_cannot_start_inside_stops_the_batch_before_it_begins(project):
    folder = home(project, ".wrapper/old").parent
    project.program("claude", f"touch {folder}/log && echo 1.0")
    project.task("TP-1")

    output = " ".join(project.finish("--agent", "claude", code=2).split())

    assert "does not start" in output and "sandbox.writable" in output
    assert project.branches() == ["main"]


def test_an_abort_ends_what_runs_inside(project):
    project.task("TP-1", "trap '' TERM; setsid sleep 600 & hold")
    project.start("TP-1")

    project.run("orch-abort", "--hard")

    eventually(lambda: not project.processes())
