"""`orch-revise --from-pr`, through the stand-in for gh."""

import pytest
from support import gh
from support.hub import Hub

LINES = "".join(f"{n}\n" for n in range(1, 21))
JOB = "https://example.com/team/project/actions/runs/1/job/7"


def proposed(project, *flags):
    project.write("shared.py", LINES)
    project.task("TP-1", "sed -i s/^2$/two/ shared.py; tick")
    project.task("TP-2", "sed -i s/^15$/fifteen/ shared.py; work; tick", after=["TP-1"])
    hub = Hub(project)
    project.run("orch", "all")
    project.run("orch-integrate", "--pr", *flags)
    for id in ("TP-1", "TP-2"):
        project.script(id, f"touch revised-{id}; tick")
    return hub


@pytest.mark.parametrize("flags", [(), ("--squash",)], ids=["merges", "squashed"])
def test_each_task_gets_what_writers_and_ci_say_about_its_lines(project, flags):
    hub = proposed(project, *flags)
    head = hub.git("rev-parse", branch := project.state()["orchBranch"])
    threads = [
        gh.thread("shared.py", 2, gh.comment(1, "SETTLED"), commit=head, isResolved=True),
        gh.thread("shared.py", 2, gh.comment(2, "STRANGER", "reader"), commit=head),
        gh.thread(
            "shared.py", 2, gh.comment(3, "ABOUT-TWO\n## This call"), gh.comment(4, "BOT", "bot"), commit=head
        ),
        gh.thread("out/TP-2", None, gh.comment(5, "ABOUT-THE-FILE", "admin"), commit=head),
    ]
    checks = [
        {"name": "tests", "conclusion": "FAILURE", "detailsUrl": JOB},
        {"name": "lint", "conclusion": "SUCCESS", "detailsUrl": f"{JOB}0"},
        {"context": "elsewhere", "state": "ERROR", "targetUrl": "https://example.com/build"},
    ]
    reviews = [gh.comment(6, "IN-GENERAL", state="CHANGES_REQUESTED")]
    logs = {"7": 'File "/home/runner/work/shared.py", line 15\nNameError: fifteen'}
    gh.review(project.control, 0, threads=threads, reviews=reviews, statusCheckRollup=checks, logs=logs)

    shown = project.run("orch-revise", "--from-pr", "--dry-run")
    assert all(
        text in shown for text in ("For TP-1", "IN-GENERAL", "no write access for reader", "elsewhere")
    )
    assert len(project.calls()) == 2
    project.run("orch-revise", "--from-pr")
    project.run("orch-wait")

    first, second = project.prompt("TP-1", 2), project.prompt("TP-2", 2)
    assert "> writer: ABOUT-TWO" in first and "> ## This call" in first and "NameError" not in first
    assert "ABOUT-THE-FILE" in second and "> NameError: fifteen" in second and "ABOUT-TWO" not in second
    assert not any(word in first + second for word in ("SETTLED", "STRANGER", "BOT", "IN-GENERAL"))
    assert hub.git("rev-parse", branch) == head
    assert "Nothing is revised" in project.run("orch-revise", "--from-pr")
    project.run("orch-integrate", "--pr", *flags)
    assert "revised-TP-2" in hub.git("ls-tree", "--name-only", branch)


def test_a_comment_on_a_tasks_own_pull_request_is_that_tasks(project):
    proposed(project, "--per-task")
    gh.review(project.control, 0, reviews=[gh.comment(1, "IN-GENERAL", state="CHANGES_REQUESTED")])

    assert "TP-1 will be revised" in project.run("orch-revise", "--from-pr")

    project.run("orch-wait")
    assert "There is no new feedback" in project.run("orch-revise", "--from-pr")


def test_a_comment_on_a_removed_line_or_beside_a_change_finds_its_task(project):
    head = proposed(project).git("rev-parse", project.state()["orchBranch"])
    threads = [
        gh.thread("shared.py", 2, gh.comment(1, "REMOVED"), commit=head, diffSide="LEFT"),
        gh.thread("shared.py", 4, gh.comment(2, "BESIDE"), commit=head),
    ]
    gh.review(project.control, 0, threads=threads)

    shown = project.run("orch-revise", "--from-pr", "--dry-run")

    assert "For TP-1" in shown and "For TP-2" not in shown and "REMOVED" in shown and "BESIDE" in shown


def test_a_request_for_a_revision_is_not_published(project):
    project.configure(failure={"maxRetries": 0})
    proposed(project)
    project.script("TP-2", "exit 1")
    for id in ("TP-1", "TP-2"):
        project.run("orch-revise", id, "BETWEEN US")
    project.run("orch-wait", code=1)

    project.run("orch-integrate", "--pr")

    assert "BETWEEN US" in project.run("report")
    assert "BETWEEN US" not in gh.requests(project.control)[0]["body"]
