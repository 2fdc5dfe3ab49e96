import json
from contextlib import closing

import pytest
from support import fixtures
from support.project import steps
from support.workspace import Workspace

project = fixtures.tmux_project

pytestmark = pytest.mark.real_exec


def test_a_pane_tells_the_work_and_fits_its_width(project, attach):
    streams = {"worker": {"agent": "stream"}, "reviewer": {"agent": "stream"}}
    project.configure(runner=streams, worktrees={"setup": ["true"]})
    command = "pytest " + "-v " * 30 + "END"
    work = (
        f'say "I read first."; tool Read file_path "$PWD/src/a.py"; tool Bash command "cd $PWD && {command}"'
    )
    project.task("TP-1", f"{work}; [ $CALL = 1 ] || hold; work; tick", header="## Review Level: 2")
    revise = {"verdict": "REVISE", "summary": "Nearly.", "findings": [{"text": "Empty input crashes."}]}
    aloud = json.dumps(f"I looked.\n```json\n{json.dumps(revise)}\n```")[1:-1]
    project.script(
        "TP-1",
        f"""LAST_WORDS='{{"verdict": "APPROVE"}}'
        [ $CALL != 1 ] || {{ say '{aloud}'; LAST_WORDS='{json.dumps(revise)}'; }}""",
        role="reviewer",
    )
    project.start("TP-1")

    viewer = attach("TP-1", size=(70, 40))
    screen = viewer.shows("call 2", "…\n", "lane 1 · TP-1: Job", without=["END", '"verdict"'])
    assert "Setting up the worktree: true" in screen
    story = (
        "-- Step 1: Do it (stream, call 1)\nI read first.\n  > Read src/a.py\n"
        f"{f'  > Bash {command}'[:69]}…\n\n"
        "-- Code review of Step 1: Do it (stream)\nI looked.\n"
        "-- The code review of step 1: REVISE\n   Nearly.\n   MAJOR: Empty input crashes.\n"
    )
    viewer.shows(story)
    viewer.tmux("resize-window", "-x", "120")
    viewer.shows(f"  > Bash {command}\n")

    log = project.run("logs", "TP-1")
    assert "== TP-1: Job" in log and f"  > Bash {command}\n" in log and '"verdict"' in log
    assert "\x1b" not in log


def test_a_pane_names_each_step_and_a_title_stays_text(project, attach):
    title = "#(touch $CONTROL/ran) #{pid} #[fg=red] ## 5%d;"
    project.task("TP-1", "tick_one; hold", steps=steps("Parse", "Print"))
    prompt = project.root / "taskplane-tasks/TP-1-job/PROMPT.md"
    prompt.write_text(prompt.read_text().replace("Job", title))
    project.start("TP-1")

    viewer = attach("1")
    viewer.shows("-- Step 1: Parse", "-- Step 2: Print", f"lane 1 · TP-1: {title} ")
    viewer.tmux("resize-window", "-x", "50")
    viewer.shows(" lane 1 · TP-1: #(touch", "Ctrl-b d detach", without=[f"· TP-1: {title}"])
    attach().shows(f"─ lane 1 · TP-1: {title} ─")
    assert not (project.control / "ran").exists()


def test_a_path_in_another_repository_goes_by_its_name(tmp_path):
    with closing(Workspace(tmp_path.resolve())) as workspace:
        workspace.configure(runner={"worker": {"agent": "stream"}})
        reads = ("$PWD/a.py", "$TASKPLANE_TASK_DIR/STATUS.md", "${PWD}0/b.py")
        workspace.task("TP-1", "".join(f'tool Read file_path "{path}"; ' for path in reads) + "work; tick")
        workspace.finish()
        assert "  > Read a.py\n  > Read plans:tasks/TP-1-job/STATUS.md\n  > Read /" in workspace.run(
            "logs", "TP-1"
        )
