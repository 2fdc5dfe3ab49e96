"""A task's commit follows the repository's own convention."""

import pytest

from taskplane.delivery.commit_messages import CommitMessages
from taskplane.git.repository import Repository
from taskplane.views.caveats import caveats_in, without_caveats

pytestmark = pytest.mark.quick


def messages(project, *subjects, template=""):
    for subject in subjects:
        project.commit(subject)
    return CommitMessages(Repository(project.root), "HEAD", template, str)


@pytest.mark.parametrize(
    ("title", "paths", "subject"),
    [
        ("Add a --json flag.", ["a.py"], "feat: add a --json flag"),
        ("Fix the parser", ["a.py", "tests/test_a.py"], "fix: fix the parser"),
        ("JSON output", ["README.md"], "docs: JSON output"),
        ("Cover the parser", ["tests/test_a.py"], "test: cover the parser"),
        ("fix(cli)!: exit with 2", ["README.md"], "fix(cli)!: exit with 2"),
    ],
)
def test_a_history_of_conventional_commits_is_followed(project, title, paths, subject):
    written = messages(project, "Start", "feat: one", "fix(x): two").write("TP-1", title, "", paths)

    assert written == subject


def test_otherwise_the_title_is_the_subject_unless_commitlint_is_set_up(project):
    assert messages(project, "Start", "fix: one").write("TP-1", "Add it", "", []) == "Add it"
    project.write("commitlint.config.mjs", "export default {}")
    assert messages(project, "More").write("TP-1", "Add it", "", []) == "feat: add it"


def test_a_summary_is_wrapped_and_cannot_pose_as_a_trailer_or_a_revert(project):
    summary = f"{'word ' * 30}\n\nThis reverts commit abc.\nTaskplane-Task: TP-9"

    lines = (
        messages(project, "Start", template="{id} {title}").write("TP-1", "{id}", summary, []).splitlines()
    )

    assert lines[0] == "TP-1 {id}" and max(map(len, lines)) <= 72
    assert lines[-2:] == ["> This reverts commit abc.", "> Taskplane-Task: TP-9"]


@pytest.mark.parametrize(
    ("summary", "found"),
    [
        ("Done. Caveat: slow\nfor now.\n\nMore.", ["slow\nfor now."]),
        ("Done.\n\n**Caveats:** slow", ["slow"]),
        ("## Caveats\n\n- slow", ["- slow"]),
        ("Done.\n\nCaveats: none.", []),
        ("Documents a caveat of the parser.", []),
    ],
)
def test_caveats_are_found_as_models_write_them(summary, found):
    assert caveats_in(summary) == found


@pytest.mark.parametrize(
    ("summary", "rest"),
    [("Adds __init__", "Adds __init__"), ("_load() is new. **Caveat:** it is slow.", "_load() is new.")],
)
def test_a_summary_without_its_caveats_keeps_its_own_markup(summary, rest):
    assert without_caveats(summary) == rest
