"""A spec whose children are the packages of a project's only repository."""

from support import fixtures
from support.autopilot_project import SLUG, UNCHECKED, draft, draft_task
from support.crossrepo_project import about

project = fixtures.autopilot

SPEC = """# Spec

## Children

### packages/Core

- **Test:** `test ! -e broken`
- **Criteria:**
  1. It greets

### `./packages/app/`

- **Depends on:** packages/Core
- **Test:** `true`
- **Criteria:**
  1. It shows the greeting
"""


def test_each_package_is_planned_tested_and_delivered_by_itself(project):
    for id, folder in {"AP-001": "packages/Core", "AP-002": "packages/app"}.items():
        project.write(f"{folder}/README.md", "A package\n")
        task = draft_task("a", fileScope=[f"{folder}/greeting.txt"])
        project.says(
            "planner", about("draft", f"./{folder}"), draft(task, covers=[{"criterion": 1, "by": "It"}])
        )
        project.script(id, f"echo Hi > {folder}/greeting.txt; tick")
        project.script(id, "verdict APPROVE", "tester")
    project.script("AP-002", "echo Hi > packages/app/greeting.txt; echo No > packages/Core/README.md; tick")
    project.commit()
    project.autopilot("--pause-after", "spec", *UNCHECKED, code=3)
    project.write(project.own("spec.md"), SPEC)

    project.run("orch-resume")

    assert project.calls("tester") == ["AP-001", "AP-002"]
    core, app = f"taskplane/{SLUG}-core", f"taskplane/{SLUG}-app"
    assert project.git("diff", "--name-only", "main", core).split() == ["packages/Core/greeting.txt"]
    assert project.git("diff", "--name-only", core, app).split() == ["packages/app/greeting.txt"]


def test_a_child_that_is_no_folder_is_refused(project):
    project.write(project.own("spec.md"), SPEC)

    assert "The child ./packages/Core names a folder that is not committed" in project.autopilot(code=2)
