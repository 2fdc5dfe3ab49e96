"""The manual says what the code does."""

import re
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt
from reference import generated

from taskplane.cli.app import application
from taskplane.journal.store import FORMAT_VERSION

pytestmark = pytest.mark.quick

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def tokens(page):
    return MarkdownIt("js-default").parse(page.read_text())


def links(page):
    parts = (part for block in tokens(page) for part in block.children or ())
    targets = (part.attrGet("href") or part.attrGet("src") for part in parts)
    return [target for target in targets if target and "://" not in target]


def code(page):
    """Its shell blocks and its inline code, a piece on each line."""
    parts = (part for block in tokens(page) for part in block.children or [block])
    return "".join(f"{part.content}\n" for part in parts if part.type == "code_inline" or part.info == "sh")


def anchors(page):
    found = tokens(page)
    titles = (found[index + 1].content for index, each in enumerate(found) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]

    assert stale == [], "run `make docs`"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not leads_somewhere(link)] == []


def test_the_readme_leads_to_every_page():
    assert {str(page.relative_to(ROOT)) for page in PAGES[1:]} - {*links(PAGES[0])} == set()


def test_every_command_and_flag_that_a_page_shows_exists():
    commands = typer.main.get_command(application()).commands
    own = (page for page in PAGES if page.name != "migrating.md")  # It also names missing ones.
    shown = {
        each
        for page in own
        for each in re.findall(r"(?:^| )taskplane ([a-z][a-z-]*)([^#&;\n]*)", code(page), re.MULTILINE)
    }

    def exists(name, rest):
        if not (command := commands.get(name)):
            return False
        family = [command, *getattr(command, "commands", {}).values()]
        flags = {
            flag for each in family for param in each.params for flag in param.opts + param.secondary_opts
        }
        return {*re.findall(r" (--[a-z-]+)", rest)} <= flags

    assert len(shown) > 50
    assert [each for each in shown if not exists(*each)] == []


def test_every_make_target_that_a_page_shows_exists():
    own = code(ROOT / "README.md") + code(ROOT / "docs/contributing.md")
    shown = {*re.findall(r"^make ([a-z-]+)", own, re.MULTILINE)}
    targets = {*re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)}

    assert {"demo", "test"} <= shown <= targets


def test_the_variables_of_the_code_are_those_of_the_manual():
    source = "".join(path.read_text() for path in ROOT.glob("taskplane/**/*.py"))
    internal = {"TASKPLANE_SCRIPT"}  # Between the runner and the shell agent.

    assert {*re.findall(r"TASKPLANE_[A-Z_]+", source)} - internal == {
        *re.findall(r"TASKPLANE_[A-Z_]+", MANUAL)
    }


def test_the_journals_format_is_named():
    assert f"The journal, in format {FORMAT_VERSION}," in (ROOT / "docs/reference/interface.md").read_text()


def test_the_architecture_names_every_package_and_only_files_that_exist():
    page, source = (ROOT / "docs/architecture.md").read_text(), ROOT / "taskplane"

    assert {*re.findall(r"^  (\w+)/ ", page, re.MULTILINE)} == {
        marker.parent.name for marker in source.glob("*/__init__.py")
    }
    named = re.findall(r"`([a-z_]+/[\w/]*(?:\.py)?)`", page)
    missing = [path for path in named if not ((source / path).exists() or (ROOT / path).exists())]
    assert [path for path in missing if path not in ("saved/", "refs/taskplane/")] == []
