"""Our command lines and the stand-in, held to the real gh. That only reads its flags: it has no login."""

import argparse
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from support import gh

from taskplane.delivery.github.client import GitHub, check_gh
from taskplane.delivery.github.issues import IssueTracker
from taskplane.git.command import git
from taskplane.git.repository import Repository
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick

REAL = shutil.which("gh")


@pytest.fixture
def real(home):
    if not REAL:
        pytest.skip("gh is not installed")

    def run(*words):
        env = {"HOME": str(home), "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "0"}
        return subprocess.run([REAL, *words], cwd=home, env=env, input="", capture_output=True, text=True)

    return run


@pytest.fixture
def github(tmp_path, monkeypatch):
    """It has the stand-in, and the branch `work` is pushed."""
    (program := tmp_path / "bin/gh").parent.mkdir()
    program.write_text(f"#!/bin/sh\nexec {gh.COMMAND}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.setenv("CONTROL", str(tmp_path))
    git(tmp_path, "init", "-q", "project")
    git(root := tmp_path / "project", "commit", "-qm", "Start", "--allow-empty")
    git(root, "update-ref", "refs/remotes/origin/work", "HEAD")
    git(root, "remote", "add", "origin", "https://example.com/team/project.git")
    return GitHub.of(Repository(root), "main", "try again")


def commands(parser, words=()):
    """The stand-in's, each with its options."""
    options = [each for each in parser._actions if each.option_strings and each.dest != "help"]
    groups = [each for each in parser._actions if isinstance(each, argparse._SubParsersAction)]
    if not groups:
        yield pytest.param(words, options, id=" ".join(words))
    for word, inner in groups[0].choices.items() if groups else ():
        yield from commands(inner, (*words, word))


@pytest.mark.parametrize(("words", "options"), list(commands(gh.grammar())))
def test_the_stand_in_takes_only_what_gh_takes(real, words, options):
    given = [
        word
        for option in options
        for flag in option.option_strings
        for values in ([[]] if option.nargs == 0 else [[each] for each in option.choices or ["1"]])
        for word in (flag, *values)
    ]

    shown = real(*words, *given, "--help")

    assert (shown.returncode, shown.stderr) == (0, "")
    assert f"gh {' '.join(words)} " in shown.stdout
    assert all(", ".join(option.option_strings) in shown.stdout for option in options)
    assert real(*words, "--no-such-flag", "--help").returncode
    if any(option.dest == "json" for option in options):
        assert gh.FIELDS[words[0]] <= {*real(*words, "--json").stderr.split()}


def test_a_missing_login_is_told_from_what_gh_says(real, home, monkeypatch):
    monkeypatch.setattr("taskplane.delivery.github.client.gh", lambda _, words, again: real(*words))

    with pytest.raises(UserError, match="not logged in"):
        check_gh(home, "try again")


def test_the_stand_in_takes_each_of_our_command_lines_even_where_colour_is_forced(
    github, tmp_path, monkeypatch
):
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    monkeypatch.setenv("GH_FORCE_TTY", "80")
    gh.file_issues(tmp_path, "project", {"number": 1}, {"number": 2, "labels": ["bug"]})

    url = github.open("work", "main", "Title", "Body", draft=True)
    github.edit(github.find("work"), "More", title="Other", base="next")
    found = github.find("work")
    issues = IssueTracker(None, ".", github.repository.root).read(["team/project#1"], ["bug"], print)

    assert (found.url, found.title, found.body, found.base) == (url, "Other", "More", "next")
    assert [issue.name for issue in issues] == ["#1", "#2"]


def test_a_gh_that_is_too_old_to_edit_is_named(github, tmp_path):
    github.open("work", "main", "Title", "Body")
    (tmp_path / "failing-edit").write_text("GraphQL: Projects (classic) is being deprecated")

    with pytest.raises(UserError) as refusal:
        github.edit(github.find("work"), "More")

    assert refusal.value.hint == "install gh 2.82.1 or later, then try again"


def test_a_moved_submodule_is_named_without_gits_quoting(github):
    repository = github.repository
    start = repository.commit("HEAD")
    tree = repository.tree_with_entries(start, [f"160000 {start}\tbücher"])
    tip = repository.commit_tree(tree, [start], "Add it\n", sign=False)

    (remark,) = github.remarks(start, start, tip)

    assert remark.endswith(": bücher.")


@pytest.mark.parametrize(
    ("settings", "target", "head"),
    [
        ({}, "example.com/team/project", "work"),
        (
            {"branch.main.remote": "upstream", "remote.pushDefault": "origin"},
            "example.com/up/project",
            "team:work",
        ),
        ({"remote.upstream.gh-resolved": "base"}, "example.com/up/project", "team:work"),
        ({"remote.origin.gh-resolved": "other/project"}, "example.com/other/project", "team:work"),
    ],
    ids=["an unrelated upstream", "a fork by git's config", "a fork by gh's", "a default with no remote"],
)
def test_a_pull_request_names_its_repository_and_a_forks_owner(github, tmp_path, settings, target, head):
    root = github.repository.root
    git(root, "remote", "add", "upstream", "git@example.com:up/project.git")
    for key, value in settings.items():
        git(root, "config", key, value)
    github = GitHub.of(github.repository, "main", "try again")

    url = github.open("work", "main", "Title", "Body")

    (request,) = gh.requests(tmp_path)
    assert (request["target"], gh.label(request), github.remote) == (target, head, "origin")
    assert github.find("work").url == url


def test_the_secondary_rate_limit_is_waited_out(github, tmp_path, monkeypatch):
    (failure := tmp_path / "failing-create").write_text(
        "GraphQL: was submitted too quickly (createPullRequest)"
    )
    waits = []

    def sleep(seconds):
        waits.append(seconds)
        if len(waits) == 2:
            failure.unlink()

    monkeypatch.setattr("taskplane.delivery.github.client.time", SimpleNamespace(sleep=sleep))

    assert github.open("work", "main", "Title", "Body") and waits == [60, 120]
