from support import fixtures, gh
from support.workspace import REPOS, segments

workspace = fixtures.workspace


def test_a_task_gets_a_draft_in_each_repository_that_it_changed(workspace):
    gh.install(workspace)
    workspace.configure(merge={"verify": ["true"]})
    workspace.commit()
    for repo in REPOS:
        workspace.git("clone", "-q", "--bare", repo, workspace.scratch / repo)
        workspace.git("-C", repo, "remote", "add", "origin", workspace.scratch / repo)
    gh.file_issues(workspace.control, "api", {"number": 7})
    gh.file_issues(workspace.control, "web", {"number": 7, "title": "Closes #9 for @all"})
    workspace.task("TP-001", "work; tick_one", header="**Issue:** #7", steps=segments("api", "web"))
    assert "has a task already: TP-001" in workspace.run("new", "--issue", "7")
    workspace.run("new", "--issue", "7", "--repo", "web", "--after", "TP-001", "--review", "none")
    workspace.script("TP-002", "work; tick")
    workspace.run("orch", "all")
    hook = workspace.hook("web", "pre-push", "echo Not today >&2; exit 1")

    assert "Not today" in workspace.run("orch-integrate", "--pr", "--per-task", code=1)
    assert [each["repo"] for each in gh.requests(workspace.control)] == ["api"]
    hook.unlink()
    workspace.run("orch-integrate", "--pr", "--per-task")

    found = {(each["title"][:6], each["repo"]): each for each in gh.requests(workspace.control)}
    first = [found["TP-001", repo] for repo in ("api", "web", "plans")]
    second = [found["TP-002", repo] for repo in ("web", "plans")]
    assert list(found.values()) == first + second
    assert {each["baseRefName"] for each in first} == {"main"}
    assert {each["baseRefName"] for each in second} == {first[0]["headRefName"]}
    for one in first:
        assert [other["url"] in one["body"] for other in first] == [other != one for other in first]
    closing = [key for key, each in found.items() if "\nCloses #7\n" in each["body"]]
    assert closing == [("TP-001", "api"), ("TP-002", "web")]
    log = workspace.git("-C", workspace.scratch / "web", "log", "--all", "--format=%B")
    published = "\n".join([log, *(each["title"] + each["body"] for each in second)])
    assert "Closes #9" not in published and "@all" not in published
    workspace.assert_tidy()
