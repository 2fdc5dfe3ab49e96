"""`doctor --overnight`. The real CLIs' logins are tested in `tests/agents/real_clis/test_logins.py`."""

import json
import shlex
import signal
import subprocess

import pytest
from support.project import TASKPLANE, eventually
from support.workspace import Workspace

ADDRESS = "nobody@example.org"
UNATTENDED = {"autonomy": "autonomous", "notify": "cat"}
HANG = 'sleep 600 & touch "$CONTROL/hanging"; sleep 600'
JUNIT = '<testsuite><testcase classname="a" name="b"><failure/></testcase></testsuite>'


def claude(project, **account):
    status = json.dumps({"loggedIn": bool(account), "email": ADDRESS, **account})
    project.program(
        "claude", f"""case $1 in auth) echo '{status}';; --version) echo 2.0;; *) exit 9;; esac"""
    )


def set_up(project, **sections):
    project.program("caffeinate", 'shift 2; exec "$@"')
    claude(project, authMethod="claude.ai")
    project.configure(**{"supervisor": UNATTENDED, "merge": {"verify": ["true"]}, **sections})
    project.run("config", "defaultAgent", "claude")


def examine(project, *arguments):
    done = project.exec(*project.command, "doctor", "--overnight", "--json", *arguments)
    assert "Traceback" not in done.stderr, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (report["verdict"] == "no") == (not report["ok"])
    assert ADDRESS not in done.stdout + done.stderr
    return report


def named(report, name):
    return [check for check in report["checks"] if check["name"] == name]


def outcomes(report, name):
    return [(check["outcome"], check["status"]) for check in named(report, name)]


@pytest.mark.real_exec
def test_a_ready_project_is_tried_once_in_a_lane_that_leaves_nothing(project):
    def diary(word, then):
        return f'echo {word} >> "$CONTROL/diary"; {then}'

    worktrees = {
        "copyFiles": [".env"],
        "setup": [diary("setup", "cp .env installed; sleep 600 &")],
        "beforeTask": [diary("$TASKPLANE_TASK_ID", 'test -f "$TASKPLANE_TASK_DIR/PROMPT.md"')],
        "beforeVerify": [diary("before", "true")],
        "teardown": [diary("teardown", "true")],
    }
    checks = [diary("check", "test -f installed && test ! -f draft && touch built"), "sleep 1; test -f built"]
    set_up(project, worktrees=worktrees, merge={"verify": checks})
    project.write(".gitignore", ".env\n")
    project.commit()
    project.task("TP-001")
    for name in (".env", "draft"):
        project.write(name, "")
    before, refs = project.checkout(), project.git("for-each-ref")

    report = examine(project)

    assert report["verdict"] == "yes", report
    assert (project.control / "diary").read_text().split() == [
        "setup",
        "before",
        "check",
        "TP-001",
        "teardown",
    ]
    slow = named(report, "verification")[1]
    assert 1 <= slow["seconds"] < slow["timeout"] == 90 * 60
    assert [each["login"] for each in named(report, "login")] == ["subscription"]
    assert project.run("doctor", "--overnight").endswith("\nYes, this will run unattended.\n")
    assert (project.checkout(), project.git("for-each-ref")) == (before, refs)
    assert "runtime" not in project.git("status", "--short", "-uall")
    project.assert_tidy()


@pytest.mark.parametrize(
    ("verify", "mode", "outcome", "status", "effect"),
    [
        (f"echo {ADDRESS} sk-ab***yz; exit 1", "permissive", "red", "warning", "would land unverified"),
        ("exit 1", "strict", "red", "failed", "would stop before its first task"),
        (f"echo '{JUNIT}' > junit.xml; exit 1", "permissive", "red", "warning", "break no other test"),
        ("no-such-program", "permissive", "broken", "failed", "cannot start"),
        ("sleep 600", "permissive", "broken", "failed", "did not end"),
        ("sleep 1.6", "permissive", "passed", "warning", "may exceed merge.timeoutMinutes"),
        ("", "permissive", "none", "warning", "unverified"),
        ("", "strict", "none", "failed", "requireChecks refuses"),
    ],
    ids=range(8),
)
def test_a_red_check_a_broken_one_and_none_are_told_apart(project, verify, mode, outcome, status, effect):
    project.write("check", verify)
    merge = {"verify": ["sh check"] if verify else [], "timeoutMinutes": 0.05}
    project.configure(merge=merge, verification={"mode": mode})
    project.commit()

    report = examine(project)

    assert outcomes(report, "verification") == [(outcome, status)]
    finding = named(report, "verification")[0]["finding"]
    assert effect in finding and "sk-" not in finding
    assert report["verdict"] == ("no" if status == "failed" else "probably")
    project.assert_tidy()


def test_a_red_base_is_a_no_unless_the_flag_allows_it(project):
    set_up(project, merge={"verify": ["exit 1"]})
    project.task("TP-001")
    project.commit()

    stopped, allowed = examine(project), examine(project, "--allow-red-base")

    assert stopped["verdict"] == "no" and "--allow-red-base" in named(stopped, "verification")[0]["next"]
    assert (allowed["verdict"], outcomes(allowed, "verification")) == ("probably", [("red", "warning")])
    assert "need --overnight" in project.run("doctor", "--allow-red-base", code=2)


def test_an_empty_command_is_a_no_even_with_no_task(project):
    set_up(project, merge={"verify": [""]})
    project.commit()

    assert examine(project)["verdict"] == "no"


def test_each_setting_that_would_wait_comes_with_a_command_that_changes_it(project):
    set_up(
        project,
        runner={"modelFallback": "fail"},
        lanes={"keepAwake": False},
        supervisor={"autonomy": "interactive", "agent": "shell", "notify": "no-such-program SECRET"},
        merge={"agent": "shell", "verify": ["true"]},
        failure={"onTaskFailure": "stop-all", "onMergeFailure": "abort", "maxRetries": 0},
        budget={"batchUsd": 5, "taskUsd": 1},
    )
    project.task("TP-001")
    project.commit()

    def warnings():
        return [check for check in examine(project)["checks"] if check["status"] != "ok"]

    found = warnings()
    names = ["autonomy", *["failures"] * 4, "budget", "budget", "notify", "awake", "merger", "supervisor"]
    assert [check["name"] for check in found] == names
    assert "SECRET" not in json.dumps(found)
    for check in found:
        _, *words = shlex.split(check["next"].split("`")[1])
        project.run(*({"N": "99", "NAME": "claude", "YOUR COMMAND": "cat"}.get(word, word) for word in words))

    assert [check["name"] for check in warnings()] == ["budget", "budget"]  # No cost is known here.


def test_every_agent_that_a_task_or_a_limit_would_call_is_asked(project):
    set_up(project, rateLimit={"fallbackAgent": "codex"})
    project.program("codex", f"test $1 = --version || echo 'Logged in as {ADDRESS}'")
    project.run("config", "categories.tiers.low.model", "haiku")
    project.write(".pi/agents/scribe.md", "---\nmodel: opus\n---\nWrite.\n")
    for id, header in enumerate(["Agent:** scripted", "Role:** scribe", "Category:** quick"], 1):
        project.task(f"TP-00{id}", header=f"**{header}")
    project.commit()

    report = examine(project)

    logins = {(it["agent"], it["model"]): (it["tasks"], it["status"]) for it in named(report, "login")}
    assert logins == {
        ("claude", None): ([], "ok"),
        ("codex", None): ([], "unknown"),
        ("scripted", None): (["TP-001"], "unknown"),
        ("claude", "opus"): (["TP-002"], "ok"),
        ("claude", "haiku"): (["TP-003"], "ok"),
    }
    assert named(report, "login")[0]["finding"].startswith("claude, its own model: ")
    assert report["verdict"] == "probably"

    claude(project)
    said = project.run("doctor", "--overnight", "TP-002", code=1)

    assert "claude auth login" in said and "TP-001" not in said
    assert said.endswith("No, this will not run unattended. Fix first: login.\n")


def test_a_faulty_task_a_locked_signer_and_a_failing_setup_are_all_told(project):
    set_up(project, worktrees={"setup": ["exit 3"]})
    project.task("TP-001", after=["TP-404"])
    project.commit()
    project.program("gpg", f"echo 'no terminal to ask {ADDRESS}' >&2; exit 2")
    project.git("config", "commit.gpgSign", "true")

    report = examine(project)

    assert report["summary"].endswith("Fix first: tasks, signer, setup.")
    assert outcomes(report, "verification") == [("not_run", "unknown")]
    project.assert_tidy()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda it: it.name)
def test_an_interrupted_trial_leaves_nothing(project, ending):
    project.configure(merge={"verify": [HANG]}, worktrees={"teardown": ['touch "$CONTROL/torn-down"']})
    project.commit()
    doctor = subprocess.Popen(
        [*TASKPLANE, "doctor", "--overnight"],
        cwd=project.root,
        env=project.env,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    )
    eventually((project.control / "hanging").exists)
    if ending == signal.SIGINT:
        assert "has the scratch lane" in project.run("doctor", "--overnight", code=2)

    doctor.send_signal(ending)

    assert b"Traceback" not in doctor.communicate()[1]
    if ending == signal.SIGKILL:  # The next one deletes them.
        project.configure()
        examine(project)
    else:
        assert doctor.returncode == 130 and (project.control / "torn-down").exists()
    project.assert_tidy()


def test_it_is_safe_beside_a_batch_tells_of_a_dead_one_and_builds_on_a_landed_one(project):
    project.configure(merge={"verify": ["true"]}, worktrees={"setup": ["sleep 600 &"]})
    project.task("TP-001", "work; hold; tick")
    project.start("TP-001")
    others = {pid for pid, line in project.command_lines().items() if line == "sleep 600"}

    report = examine(project)

    assert report["verdict"] == "probably" and "is running" in named(report, "batch")[0]["finding"]
    assert "orch-autonomy" in named(report, "autonomy")[0]["next"]
    assert others and others <= {process.pid for process in project.processes()}

    project.kill_engine()
    assert "is not finished" in named(report := examine(project), "batch")[0]["finding"]
    assert report["verdict"] == "no"

    project.release("TP-001")
    project.run("orch-resume")
    assert project.statuses() == {"TP-001": "succeeded"} and project.calls() == ["TP-001"]

    project.task("TP-002", after=["TP-001"])
    project.run("config", "verify", f"test -f {project.area}/TP-001-job/.DONE")
    report = examine(project)

    assert "builds on" in named(report, "tasks")[0]["finding"]
    assert outcomes(report, "verification") == [("passed", "ok")]
    assert named(report, "awake")[0]["status"] == "unknown"
    project.assert_tidy()


def test_each_repository_of_a_workspace_is_tried(tmp_path):
    space = Workspace(tmp_path.resolve())
    try:
        space.configure()
        for key, value in {
            "api.setup": "touch built",
            "api.verify": "exit 1",
            "web.needs": "api",
            "web.verify": 'test -f "$TASKPLANE_REPOS/api/built"',
        }.items():
            space.run("config", f"workspace.repos.{key}", value)
        space.task("TP-001", repo="web")
        space.commit()
        before = space.checkout()

        report = examine(space)

        checked = {it["repo"]: (it["outcome"], it["status"]) for it in named(report, "verification")}
        assert checked == {"plans": ("none", "ok"), "api": ("red", "warning"), "web": ("passed", "ok")}
        assert space.checkout() == before
        space.assert_tidy()
    finally:
        space.close()


def test_a_secret_in_a_command_is_shown_nowhere(project):
    secret = "ghp_" + "a1" * 18
    set_up(
        project,
        worktrees={"setup": [f"true {secret}"]},
        merge={"verify": [f"true {secret}", f"false {secret}"]},
    )
    project.task("TP-001")
    project.commit()

    assert secret not in json.dumps(examine(project)) + project.run("doctor")
