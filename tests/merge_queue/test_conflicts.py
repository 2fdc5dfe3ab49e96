import subprocess

import pytest
from support.project import TASKPLANE


def clash(project, merger, first="echo 1 > app", second="echo 2 > app", code=0, **config):
    """TP-1 lands while TP-2 is at work on the same file."""
    project.configure(**config)
    project.write("app", "0\n")
    project.task("TP-1", f"hold; {first}; tick", header="The first one's mission.", scope=["app/"])
    project.task("TP-2", f"hold; {second}; tick", header="The second one's mission.")
    project.script("TP-2", merger, role="merger")
    project.start("TP-1", "TP-2")
    project.release("TP-1")
    project.await_status("TP-1", "succeeded")
    project.release("TP-2")
    return None if code is None else project.run("orch-wait", code=code)


@pytest.mark.real_exec
def test_the_merger_resolves_beside_the_queue_knowing_both_tasks(project):
    project.task("TP-3", "hold; work; tick")
    resolve = 'grep -q "^<<<<<<<" app; hold merger'
    clash(project, f"{resolve}; echo 3 > app", code=None, merge={"verify": ["grep -qx '[013]' app"]})
    project.await_holding("merger")
    assert "lane 4  TP-2" in project.run("orch-sessions")
    assert "the merger has its conflict in app" in project.run("orch-status")
    project.release("TP-3")
    project.await_status("TP-3", "succeeded")

    project.kill_engine()
    project.release("merger")
    assert "the merger resolved app" in project.run("orch-resume")

    assert project.landed("app") == "3\n" and project.calls("merger") == ["TP-2"]
    prompt = project.prompt("TP-2", role="merger")
    assert (
        "The first one's mission." in prompt
        and "The second one's mission." in prompt
        and "scope: app" in prompt
    )
    assert (
        project.git("log", "--first-parent", "--format=%s", project.state()["orchBranch"]).count("TP-2") == 1
    )
    assert project.branches() == ["main", project.state()["orchBranch"]]
    project.assert_tidy()


@pytest.mark.parametrize(
    ("merger", "why"),
    [
        ("echo All resolved", "left app unresolved"),
        ("git commit -qam Resolved", "left app unresolved"),
        ("grep -v '^[<>]' app > x; mv x app", "left app unresolved"),
        ("git merge --abort", "abandoned"),
        ("echo 3 > app; exit 1", "status 1"),
    ],
)
def test_a_merger_is_judged_by_the_tree(project, merger, why):
    output = clash(project, merger, code=3)
    assert why in output and "in app" in output
    assert project.statuses() == {"TP-1": "succeeded", "TP-2": "held"}
    assert (project.landed("app"), project.saved("TP-2", "app")) == ("1\n", "2\n")
    assert len(project.calls()) == 2
    assert len(project.calls("merger")) == (2 if why == "status 1" else 1)


@pytest.mark.parametrize("first", ["rm app", r"printf '\0' > app"])
def test_a_conflict_without_markers_is_not_resolved_by_doing_nothing(project, first):
    assert "left app unresolved" in clash(project, "true", first=first, code=3)


def test_keeping_one_side_is_said_aloud(project):
    assert "kept only this task's version of app" in clash(project, "git checkout --theirs app; git add app")


def test_the_operator_resolves_by_following_the_message(project):
    output = clash(project, "echo They contradict each other", code=3)
    add, merge, remove, retry = output.split("hand:\n")[1].splitlines()[:4]
    project.exec(
        "sh", "-c", f"{add}\n{merge}\n(cd ../resolve-TP-2; echo 3 > app; git commit -qam Resolve)\n{remove}"
    )
    project.run(*retry.split()[1:])
    project.run("orch-wait")
    assert project.landed("app") == "3\n"
    assert len(project.calls()) == 2 and len(project.calls("merger")) == 1


def test_the_merger_can_be_another_agent_with_its_own_model(project):
    merge = {"agent": "stream", "model": "haiku", "thinking": "low"}
    clash(project, 'echo "$ARGUMENTS" > app; COST=0.25', merge=merge)
    assert "--model haiku --effort low" in project.landed("app")
    assert project.state()["usageByRole"]["merger"]["costUsd"] == 0.25


def test_the_shell_agent_calls_no_model_for_a_conflict(project):
    assert "set orchestrator.merge.agent" in clash(project, "exit 1", code=3, merge={"agent": "shell"})
    assert project.calls("merger") == []


def test_added_lines_are_kept_with_no_model_and_the_merger_gets_only_the_rest(project):
    project.write("CHANGELOG.md", "# Changes\n")
    both = "echo {0} > app; echo - {0} >> CHANGELOG.md; echo {0} >> taskplane-tasks/CONTEXT.md".format
    clash(project, "git diff --name-only --diff-filter=U > app", first=both(1), second=both(2))
    assert project.landed("CHANGELOG.md") == "# Changes\n- 1\n- 2\n"
    assert (project.landed("taskplane-tasks/CONTEXT.md"), project.landed("app")) == ("1\n2\n", "app\n")


def test_union_files_are_configurable(project):
    clash(project, "exit 1", first="echo 1 >> app", second="echo 2 >> app", merge={"unionFiles": ["ap*"]})
    assert project.landed("app") == "0\n1\n2\n"


def test_a_driver_that_the_orch_branch_brought_is_honoured_away_from_the_checkout(project):
    project.git("config", "merge.sum.driver", "sh tools/sum %A %B")
    tool = "mkdir tools; echo 'echo $(($(cat $1) + $(cat $2))) > $1' > tools/sum"
    clash(project, "exit 1", first=f"echo 1 > app; echo 'app merge=sum' > .gitattributes; {tool}")
    assert project.landed("app") == "3\n"


def test_a_worker_that_is_sent_back_into_a_conflict_cannot_land_its_markers(project):
    project.configure(failure={"maxRetries": 0})
    project.write("app", "0\n")
    project.task("TP-1", "echo 1 > app; tick")
    project.task("TP-2", "echo 2 > app; exit 1")
    project.script("TP-2", "exit 1", role="merger")
    project.finish(code=1)
    project.script("TP-2", f"git commit -qam Mine; git merge {project.state()['orchBranch']} || tick")
    project.run("orch-retry", "TP-2")
    assert "conflict markers were left in app" in project.run("orch-wait", code=1)
    assert "git merge" in project.prompt("TP-2", call=2) and project.landed("app") == "1\n"


@pytest.mark.parametrize(
    ("merger", "why"),
    [
        (
            "work=$(git rev-parse MERGE_HEAD); git merge --abort; git merge -s ours $work",
            "undid changes to out/TP-2",
        ),
        ("mv app renamed; git add -A", "conflict markers were left in renamed"),
    ],
)
def test_a_merger_can_neither_drop_the_task_nor_move_its_markers(project, merger, why):
    assert why in clash(project, merger, second="work; echo 2 > app", code=3)


def test_a_conflict_that_no_one_file_has_still_goes_to_the_merger(project):
    project.write("old/a", "a")
    project.write("old/b", "b")
    split = "mkdir x y; mv old/a x; mv old/b y"
    clash(project, "git mv old/new x", first=split, second="echo new > old/new")
    assert project.landed("x/new") == "new\n"


def test_a_slow_driver_does_not_keep_an_abort_from_the_workers(project):
    wait = 'touch "$CONTROL/holding-driver"; until [ -e "$CONTROL/release-driver" ]; do sleep 0.05; done'
    project.git("config", "merge.slow.driver", wait)
    project.write(".gitattributes", "app merge=slow\n")
    project.task("TP-3", "hold")
    clash(project, "exit 1", code=None)
    project.await_holding("driver", "TP-3")
    with subprocess.Popen([*TASKPLANE, "orch-abort", "--hard"], cwd=project.root, env=project.env):
        try:
            project.await_status("TP-3", "pending")
        finally:
            project.release("driver")


def test_a_merger_that_hangs_after_resolving_is_not_called_again(project):
    clash(project, "echo 3 > app; sleep 600", merge={"timeoutMinutes": 0.05})
    assert project.landed("app") == "3\n" and len(project.calls("merger")) == 1


def test_a_merger_that_times_out_gets_twice_the_time(project):
    output = clash(project, "sleep 600", code=3, merge={"timeoutMinutes": 0.02})
    assert "timed out after 0.04 minutes" in output and "in app" in output
    assert project.statuses() == {"TP-1": "succeeded", "TP-2": "held"}
    assert (project.landed("app"), project.saved("TP-2", "app")) == ("1\n", "2\n")
    assert len(project.calls()) == len(project.calls("merger")) == 2


def test_when_autonomous_the_worker_adapts_to_what_the_merger_could_not_combine(project):
    adapt = (
        """if [ $CALL = 2 ]; then git merge "$(git branch --list 'orch/*' --format='%(refname)')" || :; fi"""
    )
    second = f"{adapt}; echo $((CALL + 1)) > app; git commit -qam Mine"
    clash(project, "echo They contradict", second=second, supervisor={"autonomy": "autonomous"})
    assert project.landed("app") == "3\n"


def test_a_mergers_edits_to_protected_docs_and_prompts_are_undone(project):
    project.write("POLICY.md", "rules\n")
    merger = 'echo 3 > app; echo none > POLICY.md; echo Nothing > "$TASKPLANE_TASK_DIR/PROMPT.md"'
    assert "the merger's edits were undone" in clash(project, merger, runner={"protectedDocs": ["POLICY.md"]})
    assert (project.landed("app"), project.landed("POLICY.md")) == ("3\n", "rules\n")
    assert "second one's mission" in project.landed("taskplane-tasks/TP-2-job/PROMPT.md")
