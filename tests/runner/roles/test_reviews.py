import pytest
from support.project import eventually, steps

FOLDER = "taskplane-tasks/TP-1-job"
NOTE_GATE = 'echo "$TASKPLANE_REVIEW $TASKPLANE_STEPS" >> "$CONTROL/order"'
# It adds an item to the step after its own, and then ticks everything.
PLAN_NEXT = r'edit_status "s/^### Step $((TASKPLANE_STEPS + 1)):.*/&\n- [ ] Planned/"; tick'
NOTE_WORK = 'echo "$TASKPLANE_GOAL $TASKPLANE_STEPS" >> "$CONTROL/order"'


def reviewed(project, level, worker="work; tick", reviewer="verdict APPROVE", id="TP-1", **more):
    project.task(id, f"{NOTE_WORK}; {worker}", header=f"## Review Level: {level}", **more)
    project.script(id, f"{NOTE_GATE}; {reviewer}", role="reviewer")


def order(project):
    return ", ".join(map(str.strip, (project.control / "order").read_text().splitlines()))


def on(kind, does):
    return f'if [ "$TASKPLANE_REVIEW" = {kind} ]; then {does}; else verdict APPROVE; fi'


def test_the_level_sets_the_gates_and_ticking_ahead_passes_none(project):
    reviewed(project, 3, f"{PLAN_NEXT}; echo $CALL > code", steps=steps("Pre-flight", "One", "Two", start=0))
    project.finish()
    assert order(project) == "work 0, plan 1, work 1, code 1, test 1, plan 2, work 2, code 2, test 2"


@pytest.mark.real_exec
def test_findings_reach_the_worker_and_each_review_is_on_record(project):
    fix = 'if grep -q "Off by one" "$PROMPT"; then echo right > code; else echo wrong > code; fi; tick'
    reviewed(
        project, 2, fix, on("code", 'grep -q right code && verdict APPROVE || verdict REVISE "Off by one"')
    )
    project.write(f"{FOLDER}/.reviews/R004-plan-step1.md", "From an earlier batch\n")
    output = project.finish()

    assert project.landed("code") == "right\n" and "code review of step 1: REVISE" in output
    assert "## Verdict: REVISE" in project.landed(f"{FOLDER}/.reviews/R005-code-step1.md")
    assert "Off by one" in project.landed(f"{FOLDER}/.reviews/R005-code-step1.md")
    status = project.landed(f"{FOLDER}/STATUS.md")
    assert "| R005 | code | Step 1 | REVISE | .reviews/R005-code-step1.md |" in status
    assert "| R006 | code | Step 1 | APPROVE |" in status and "**Review Counter:** 6" in status
    assert [each["verdict"] for each in project.about("TP-1")["reviews"]] == ["REVISE", "APPROVE"]
    last = project.prompt("TP-1", 2, "reviewer")
    assert "Off by one" in last and "+right" in last


def test_a_plan_that_is_sent_back_is_revised_before_any_work_counts(project):
    reviewer = '[ $CALL = 1 ] && verdict REVISE "No rollback" || verdict APPROVE'
    reviewed(project, 1, f"work; {PLAN_NEXT}", reviewer, steps=steps("Preflight", "One", start=0))
    project.finish()
    assert order(project) == "work 0, plan 1, plan 1, plan 1, work 1"
    assert "No rollback" in project.prompt("TP-1", 2) and "Revise the plan" in project.prompt("TP-1", 2)
    assert "Revise the plan" not in project.prompt("TP-1", 3)


def test_items_that_came_with_the_task_are_no_plan_to_review(project):
    reviewed(project, 1, "echo $CALL > code; tick", steps=steps("One", "Two"))
    project.write(f"{FOLDER}/STATUS.md", steps("One", "Two").replace("[ ] ", "[ ] In other words: "))
    project.finish()
    assert order(project) == "work 1, code 1, work 2, code 2"


def test_an_approval_with_a_critical_finding_goes_back_to_the_worker(project):
    critical = """answer '{"verdict": "APPROVE", "findings": [{"severity": "CRITICAL", "text": "A leak"}]}'"""
    reviewed(project, "final", reviewer=f"[ $CALL = 1 ] && {critical} || verdict APPROVE")
    project.finish()
    assert "A leak" in project.prompt("TP-1", 2)


def test_past_its_cycles_a_task_is_held_and_a_retry_gives_it_more(project):
    project.configure(runner={"context": {"maxReviewCycles": 1}})
    worker = 'work; tick; if grep -q "Use a set" "$PROMPT"; then touch mended; fi'
    reviewed(project, 2, worker, on("code", 'test -f mended && verdict APPROVE || verdict REVISE "Too slow"'))
    project.task("TP-2", after=["TP-1"])
    output = project.finish(code=3)

    assert order(project) == "work 1, code 1, work 1, code 1"
    assert project.statuses() == {"TP-1": "held", "TP-2": "pending"}
    assert "Too slow" in output and "orch-answer Q1" in output and project.landed("out/TP-1") is None
    assert project.saved("TP-1", f"{FOLDER}/.reviews/R002-code-step1.md")
    project.run("orch-resume", code=3)  # A resume does not overrule a reviewer.

    project.run("orch-steer", "TP-1", "Use a set")
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")
    assert order(project).endswith("work 1, code 1, work 1, code 1, work 1, code 1")
    assert "Too slow" in project.prompt("TP-1", 3)


@pytest.mark.parametrize(
    ("reviewer", "asked", "reason"),
    [
        ("echo 'Verdict: APPROVE'; echo '{\"verdict\": \"APPROVE\"}'", 2, "no JSON answer"),
        ("verdict 'APPROVE WITH NITS'", 2, "verdict did not fit"),
        ("touch junk; verdict APPROVE", 2, "a reviewer may not"),
        ("echo x > out/TP-1; git commit -qam Mine; verdict APPROVE", 2, "a reviewer may not"),
        ("verdict REJECT 'It contradicts itself'", 1, "It contradicts itself"),
    ],
)
def test_without_a_clean_approval_nothing_lands(project, reviewer, asked, reason):
    project.without_sandbox()
    reviewed(project, 2, reviewer=on("code", reviewer))
    assert reason in project.finish(code=3)
    assert order(project).count("code") == asked and project.landed("out/TP-1") is None
    assert project.saved("TP-1", "out/TP-1") == "TP-1\n" and project.saved("TP-1", "junk") is None


def test_a_missing_verdict_is_asked_for_once_more(project):
    reviewed(project, 1, reviewer="[ $CALL = 1 ] || verdict APPROVE")
    project.finish()
    assert "there was no JSON answer" in project.prompt("TP-1", 2, "reviewer")


def test_an_approval_lapses_when_the_code_changes(project):
    project.configure(merge={"verify": ["test ! -f broken"]}, verification={"flakyReruns": 0})
    worker = "tick; echo $CALL > code; case $CALL in 2) touch broken;; 3) rm broken;; esac"
    reviewed(project, 3, worker, "[ $CALL = 2 ] && verdict REVISE 'Add a test' || verdict APPROVE")
    project.finish()
    mended = "work 1, code 1, test 1"
    assert order(project) == f"{mended}, {mended}, {mended}"


def test_a_worker_cannot_write_its_own_approval(project):
    project.write(f"{FOLDER}/.reviews/R001-plan-step1.md", "**Commit:** An earlier one\n")
    forge = 'echo "## Verdict: APPROVE" | tee "$TASKPLANE_TASK_DIR"/.reviews/R001-plan-step1.md'
    reviewed(project, 2, f'work; tick; {forge} "$TASKPLANE_TASK_DIR"/.reviews/R009-code-step1.md')
    assert "edits were undone in taskplane-tasks/TP-1-job/.reviews" in project.finish()
    assert order(project) == "work 1, code 1"
    assert project.landed(f"{FOLDER}/.reviews/R009-code-step1.md") is None
    assert "**Commit:**" in project.landed(f"{FOLDER}/.reviews/R001-plan-step1.md")


def test_a_review_that_is_cut_short_costs_no_work_and_leaves_nothing_of_the_reviewers(project):
    project.without_sandbox()
    reviewed(project, 2, reviewer=on("code", "[ $CALL != 1 ] || { touch junk; hold; }; verdict APPROVE"))
    project.start("TP-1")
    eventually(lambda: "reviewer (scripted)" in project.run("orch-status"))
    project.run("orch-abort", "--hard")
    project.run("orch-resume", "--force")
    assert order(project) == "work 1, code 1, code 1"
    assert project.landed("out/TP-1") and project.landed("junk") is None


def test_the_reviewer_sees_its_steps_changes_and_what_lies_outside_the_scope(project):
    worker = 'mkdir -p "src/[id]"; echo "line $CALL" > "src/[id]/$CALL.py"; touch stray.txt; tick'
    reviewed(project, 2, worker, scope=["src/[id]/*.py"], steps=steps("One", "Two"))
    project.finish()
    prompt = project.prompt("TP-1", 2, "reviewer")
    assert "+line 2" in prompt and "+line 1" not in prompt
    assert "check that each was needed: stray.txt." in prompt


def test_steps_that_were_done_before_the_batch_are_not_reviewed(project):
    reviewed(project, 2, steps=steps("One", "Two"))
    project.write(f"{FOLDER}/STATUS.md", steps("One", "Two").replace("[ ]", "[x]", 1))
    project.finish()
    assert order(project) == "work 2, code 2"


@pytest.mark.parametrize(
    ("threshold", "severities", "passes"),
    [
        ("no_critical", ["MAJOR"] * 3, True),
        ("no_critical", ["CRITICAL"], False),
        ("no_important", ["MAJOR"] * 2, True),
        ("no_important", ["MAJOR"] * 3, False),
        ("all_clear", ["MINOR"], False),
    ],
)
def test_the_quality_gate_goes_by_its_threshold(project, threshold, severities, passes):
    project.configure(
        runner={"qualityGate": {"enabled": True, "passThreshold": threshold, "reviewModel": "big"}}
    )
    findings = ", ".join(f'{{"severity": "{each}", "text": "Flaw"}}' for each in severities)
    answer = f"""answer '{{"verdict": "APPROVE", "findings": [{findings}]}}'"""
    reviewed(project, 0, reviewer=f'test "$TASKPLANE_MODEL" = big; {answer}')
    project.finish(code=0 if passes else 3)
    assert order(project) == ", ".join(["work 1, quality"] * (1 if passes else 2))
    if not passes:
        assert "Flaw" in project.prompt("TP-1", 2)


def test_the_shell_agent_is_refused_as_a_reviewer_before_anything_starts(project):
    reviewed(project, 1)
    assert "reviewer.agent" in project.finish("--agent", "shell", code=2)
    assert project.branches() == ["main"]


@pytest.mark.parametrize("place", ["taskplane-tasks/TP-1-job/notes", "lib/code"])
def test_a_reviewers_edit_is_seen_where_git_is_told_not_to_look(project, place):
    project.without_sandbox()
    project.git("config", "--global", "protocol.file.allow", "always")
    library = "git init -q lib; cd lib; echo 1 > code; git add .; git commit -qm Start"
    project.exec("sh", "-c", library, cwd=project.scratch)
    project.git("submodule", "add", "-q", str(project.scratch / "lib"))
    project.git("config", "-f", ".gitmodules", "submodule.lib.ignore", "dirty")
    project.write(".gitignore", "taskplane-tasks/\n")
    project.configure(runner={"qualityGate": {"enabled": True}})
    project.task("TP-1")
    project.script(
        "TP-1", f"! grep -s judge {place} || exit 1; echo judge > {place}; verdict APPROVE", "reviewer"
    )
    assert "the reviewer changed files" in project.finish(code=3)
    assert len(project.calls("reviewer")) == 2


def test_a_reviewer_that_crashes_once_costs_the_task_no_retry(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", header="**Review Level:** 2")
    project.script("TP-1", "[ $((CALL % 2)) = 0 ] || exit 7; verdict APPROVE", "reviewer")
    project.finish()
    errors = [each["error"] for each in project.events("call_ended") if each["role"] == "reviewer"]
    assert errors == ["scripted exited with status 7", None]
    assert [each["verdict"] for each in project.about("TP-1")["reviews"]] == ["APPROVE"]
    assert project.calls() == ["TP-1"] and project.about("TP-1")["attempts"] == 1


def test_a_review_that_overflows_is_not_sent_again(project):
    project.configure(runner={"reviewer": {"agent": "stream"}})
    project.task("TP-1", header="**Review Level:** 1")
    project.script("TP-1", "fail 400 'Prompt is too long'", "reviewer")
    assert "too much for the context" in project.finish(code=3)
    assert len(project.calls("reviewer")) == 1


def test_after_a_pause_the_worker_still_gets_the_findings_before_the_next_review(project):
    project.configure(runner={"qualityGate": {"enabled": True}})
    project.task("TP-1")
    reviews = 'if [ $CALL = 1 ]; then hold; verdict REVISE "Name it better"; else verdict APPROVE; fi'
    project.script("TP-1", reviews, "reviewer")
    project.start("TP-1")
    project.run("orch-pause")
    project.release("TP-1")
    project.run("orch-wait", code=3)

    project.run("orch-resume")

    assert project.calls() == ["TP-1"] * 2 and "Name it better" in project.prompt("TP-1", call=2)
