import pytest

from taskplane.projects.folder import IDEA, ProjectFolder
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.text import shortened, word_slug

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("It fits exactly", "It fits exactly"),
        ("The parser is broken", "The parser is…"),
        ("x" * 16, "x" * 14 + "…"),
    ],
)
def test_a_cut_is_marked_and_falls_between_words(text, shown):
    assert shortened(text, 15) == shown


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Add a search", "add-a-search"),
        ("Add a search box", "add-a-search"),
        ("Add a greeting", "add-a"),
        ("x" * 13, "x" * 12),
    ],
)
def test_a_name_ends_with_a_whole_word(text, name):
    assert word_slug(text, 12) == name


def test_an_idea_finds_its_project_although_the_name_was_cut_in_a_word(project):
    idea, name = (
        "Let the accountants export their invoices as CSV",
        "let-the-accountants-export-their-invoice",
    )
    workspace = Workspace.find(project.root)
    assert ProjectFolder.of_idea(workspace, idea).slug == "let-the-accountants-export-their"

    project.write(f".pi/projects/{name}/{IDEA}", idea)

    assert ProjectFolder.of_idea(workspace, idea).slug == name
