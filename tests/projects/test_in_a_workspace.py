import pytest
from support.studio import APPROVE, Scripted, draft, draft_task, verdict
from support.workspace import Workspace


class Studios(Scripted, Workspace):
    pass


@pytest.fixture
def project(tmp_path):
    project = Studios(tmp_path.resolve()).prepare()
    yield project
    project.close()


def test_a_project_spans_repositories_and_each_fix_goes_where_its_check_failed(project):
    project.write("web/Makefile", "lint:\n\t@test ! -e out/AP-002\n")
    project.commit()
    heads = project.heads()
    tasks = [draft_task("a"), draft_task("b", after=["a"], repo="web")]
    project.says(
        "planner", "draft", draft(draft_task("a", repo="mobile")), draft(*tasks, plan="See web/Makefile:2")
    )
    project.script("AP-003", "mv out/AP-002 out/linted; tick")
    project.says("reviewer", "validate", verdict("REVISE", "A typo"), APPROVE)

    project.autopilot()

    assert (
        'the repository "mobile"' in project.heard("planner", "draft", 2) and len(project.asked("draft")) == 2
    )
    assert project.merges()["api"] == ["AP-001", "AP-004"] and project.merges()["web"] == ["AP-002", "AP-003"]
    review = project.heard("reviewer", "validate")
    assert "out/AP-001" in review and "out/linted" in review
    assert project.heads() == heads
    project.assert_tidy()
    project.run("orch-integrate")
    assert (project.root / "web/out/linted").exists()
