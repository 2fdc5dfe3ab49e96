import re


def statuses(result):
    return {check["name"]: check["status"] for check in result.json["checks"]}


def test_a_ready_project_passes(project):
    project.install("tmux", "tmux 3.4")
    project.install("claude")
    project.write("Makefile", "test:\n")
    project.run("init")
    project.git("commit", "--allow-empty", "-m", "Start")

    result = project.run("doctor", "--json")

    assert result.code == 0
    names = ["git", "tmux", "repository", "config", "agent", "tasks", "verification"]
    assert statuses(result) == dict.fromkeys(names, "ok")


def test_warnings_alone_do_not_fail(project):
    project.install("tmux", "tmux 3.4")
    project.configure({"defaultAgent": "shell", "colour": "red"})
    project.git("commit", "--allow-empty", "-m", "Start")

    result = project.run("doctor")

    assert result.code == 0
    assert "unverified" in result.out
    assert "unknown key colour" in result.err


def test_each_failure_says_what_to_do(project):
    result = project.run("doctor", "--json")

    failed = [check for check in result.json["checks"] if check["status"] == "failed"]
    assert result.code == 1
    assert [check["name"] for check in failed] == ["tmux", "repository", "agent"]
    assert all(check["next"] for check in failed)


def test_a_bad_config_and_no_git_are_findings(project):
    (project.programs / "git").unlink()
    project.configure("{")

    assert statuses(project.run("doctor", "--json")) == dict.fromkeys(["git", "tmux", "config"], "failed")


def test_version(project):
    assert re.match(r"taskplane \d+\.\d+", project.run("version").out)
    assert project.run("version", "--json").json["version"] in project.run("version").out
