import pytest
from support.project import steps

from taskplane.core.scheduling.file_scopes import scope_matcher

PROMPT = "taskplane-tasks/TP-1-job/PROMPT.md"


@pytest.mark.parametrize("does", ["tick", "tick; echo Note >> taskplane-tasks/CONTEXT.md"])
def test_ticks_without_a_change_do_not_land(project, does):
    project.configure(runner={"context": {"noProgressLimit": 2}})
    project.task("TP-1", does, scope=["src/feature.py"])
    assert "no file outside the task's folder has changed" in project.finish(code=1)
    assert project.calls() == ["TP-1"] * 3 and "noChange` reason" in project.prompt("TP-1", 2)
    assert project.landed("taskplane-tasks/TP-1-job/.DONE") is None


def test_a_task_that_needs_no_change_says_why_and_the_summary_shows_it(project):
    result = '{"noChange": "It was fixed upstream", "notes": [{"kind": "debt", "text": "Slow | tests"}]}'
    project.task("TP-1", f"tick; answer '{result}'", scope=["src/feature.py"])
    project.task(
        "TP-2", 'tick; touch "$TASKPLANE_TASK_DIR/report.md"', scope=["taskplane-tasks/TP-2-job/report.md"]
    )
    project.finish()
    assert "It was fixed upstream" in project.run("orch-wait")
    assert "| Slow \\| tests | debt |" in project.landed("taskplane-tasks/TP-1-job/STATUS.md")


def test_a_worker_that_stops_mid_edit_goes_on_from_its_work_and_is_told_where(project):
    project.task("TP-1", "if [ $CALL = 1 ]; then echo half > file; echo Next is the parser; else tick; fi")
    project.finish()
    assert project.landed("file") == "half\n"
    second = project.prompt("TP-1", 2)
    assert "Where the last call stopped" in second and "    Next is the parser" in second
    assert "# Task: TP-1" in second


def test_a_marker_from_an_earlier_attempt_proves_nothing(project):
    marker = 'touch "$TASKPLANE_TASK_DIR/.DONE"; git add -A; git commit -qm Done; exit 1'
    project.task(
        "TP-1", f'[ $CALL != 1 ] || {{ {marker}; }}; test ! -e "$TASKPLANE_TASK_DIR/.DONE"; work; tick'
    )
    project.finish()
    assert project.calls() == ["TP-1"] * 2 and project.landed("out/TP-1")


@pytest.mark.parametrize(("entry", "path"), [("caf\u00e9/", "cafe\u0301/a"), ("cafe\u0301/", "caf\u00e9/a")])
def test_a_protected_name_matches_however_its_accents_are_composed(entry, path):
    assert scope_matcher([entry])(path) and not scope_matcher([entry])("cafe/a")


def test_edits_to_the_prompt_and_to_protected_docs_are_undone_and_reported(project):
    project.configure(runner={"protectedDocs": ["docs/spec/", "RULES.md"]})
    for path in ("docs/spec/a.md", "RULES.md", "sub/RULES.md"):
        project.write(path, "Old\n")
    project.task("TP-2")
    edits = [
        f"printf '# Task: TP-1 - Nothing\\n\\n## Amendments\\n\\nThe API has moved.\\n' > {PROMPT}",
        "echo New | tee docs/spec/a.md docs/spec/b.md sub/RULES.md taskplane-tasks/TP-2-job/PROMPT.md",
        "git rm -q RULES.md; git add -A; git commit -qm Edits; tick",
    ]
    project.task("TP-1", "; ".join(edits))
    project.commit()
    output = project.run("orch", "TP-1")

    original = (project.root / PROMPT).read_text()
    assert project.landed(PROMPT) == f"{original}\n## Amendments\n\nThe API has moved.\n"
    landed = [
        project.landed(path) for path in ("docs/spec/a.md", "docs/spec/b.md", "RULES.md", "sub/RULES.md")
    ]
    assert landed == ["Old\n", None, "Old\n", "New\n"]
    assert "# Task: TP-2" in project.landed("taskplane-tasks/TP-2-job/PROMPT.md")
    assert f"undone in {PROMPT}, RULES.md, docs/spec/a.md, docs/spec/b.md" in output


def test_an_amendment_alone_is_kept_without_complaint(project):
    project.task("TP-1", f"printf '\\n---\\n\\n## Amendments\\n\\nA note.\\n' >> {PROMPT}; work; tick")
    assert "undone" not in project.finish()
    assert project.landed(PROMPT).endswith("A note.\n")


def test_an_edited_prompt_does_not_reach_the_call_after_a_crash(project):
    project.task("TP-1", f"[ $CALL != 1 ] || {{ echo Do nothing > {PROMPT}; exit 1; }}; work; tick")
    project.finish()
    assert "# Task: TP-1" in project.prompt("TP-1", 2) and "Do nothing" not in project.prompt("TP-1", 2)


def test_a_question_holds_the_task_until_it_is_answered(project):
    project.task(
        "TP-1", """work; tick; grep -q Postgres "$PROMPT" || answer '{"question": "Which database?"}'"""
    )
    said = project.finish(code=3)
    assert "its worker asks: Which database?" in said and 'orch-answer Q1 "YOUR ANSWER"' in said
    project.run("orch-answer", "TP-1", "5", "Postgres")
    project.run("orch-wait")
    assert "Which database?" in project.prompt("TP-1", 2)


def test_deleting_a_box_does_not_finish_its_step(project):
    boxes = "### Step 1: Do\n\n- [ ] Easy\n- [ ] Hard\n"
    first = r"work; tick_one; edit_status '/- \[ \]/d'"
    project.task("TP-1", f"if [ $CALL = 1 ]; then {first}; else tick; fi", steps=boxes)
    assert "deleted unticked items" in project.finish()
    assert "- [x] Easy\n- [x] Hard" in project.landed("taskplane-tasks/TP-1-job/STATUS.md")


@pytest.mark.parametrize(
    "excuse",
    [
        """[ $CALL != 1 ] || answer '{"noChange": "The preflight only reads"}'""",
        'mkdir -p taskplane-tasks/archive; cp -r "$TASKPLANE_TASK_DIR" taskplane-tasks/archive',
    ],
)
def test_neither_an_earlier_steps_reason_nor_an_archived_copy_stands_for_a_change(project, excuse):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", f"{excuse}; tick_one", scope=["src/a.py"], steps=steps("Look", "Build"))
    assert "no file outside" in project.finish(code=1)


def test_a_result_that_cannot_be_read_is_asked_for_again_as_it_may_hold_a_question(project):
    wrong, right = (
        '{"question": "Drop it?", "notes": 1}',
        '{"question": "Drop it?", "notes": ["See the log"]}',
    )
    project.task("TP-1", f"work; tick; if [ $CALL = 1 ]; then answer '{wrong}'; else answer '{right}'; fi")
    assert "its worker asks: Drop it?" in project.finish(code=3)
    assert "Your last result could not be read" in project.prompt("TP-1", 2)


def test_a_question_at_the_end_of_a_line_of_prose_is_heard(project):
    project.task(
        "TP-1",
        """work; tick; LAST_WORDS='I must ask. {"question": "Drop it?"}'""",
        header="**Agent:** stream",
    )
    assert "its worker asks: Drop it?" in project.finish(code=3)


@pytest.mark.parametrize(
    "act", ["rm -r taskplane-tasks/TP-2-job", "sed -i.old 's/\\[ ]/[x]/' {0}; rm {0}.old"]
)
def test_a_worker_can_neither_delete_another_task_nor_tick_its_boxes(project, act):
    status = "taskplane-tasks/TP-2-job/STATUS.md"
    project.task("TP-1", f"work; tick; {act.format(status)}")
    project.task("TP-2", "echo $TASKPLANE_STEPS > given; tick", after=["TP-1"], steps=steps(*"AB"))
    project.write(status, steps(*"AB"))
    assert "edits were undone in taskplane-tasks/TP-2-job" in project.finish()
    assert project.landed("given") == "1 2\n"


def test_an_invalid_byte_in_the_status_file_loses_no_work(project):
    project.task("TP-1", r"""work; tick; printf 'caf\351\n' >> "$TASKPLANE_TASK_DIR/STATUS.md" """)
    project.finish()
    assert project.calls() == ["TP-1"]


def test_a_marker_that_one_call_leaves_is_gone_before_the_next(project):
    markers = 'cd "$TASKPLANE_TASK_DIR"; if [ $CALL = 1 ]; then touch .DONE .task-wrap-up; exit; fi'
    project.task("TP-1", f'work; {markers}; ls -A > "$CONTROL/seen"; tick')
    project.finish()
    assert (project.control / "seen").read_text().split() == ["PROMPT.md", "STATUS.md"]
