"""A project's files, and what its roles were asked and have answered, as documents for the page."""

from pathlib import Path
from typing import Any

from taskplane.core.crossrepo.spec import CONTRACTS
from taskplane.core.projects.request import PROJECTS
from taskplane.dashboard.excerpts import Excerpt, excerpt, file_excerpt
from taskplane.dashboard.markup import Node, markup
from taskplane.journal.store import Journal
from taskplane.projects.folder import PLAN, REVIEW, SPEC, SPEC_DRAFT, SUMMARY, VALIDATION
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.text import printable

Json = dict[str, Any]
_FILES = (SPEC_DRAFT, SPEC, PLAN, REVIEW, VALIDATION, SUMMARY)
_MOST_FIXTURES = 100


def document(found: Excerpt | None) -> Json:
    return {"nodes": found and markup(found.text), "isCut": bool(found and found.is_cut)}


def document_of(text: str) -> Json:
    return document(excerpt(text.encode(errors="replace")))


def project_files(workspace: Workspace, slug: str, run_id: str) -> Json:
    """A project's runs share its folder, so the files may be those of a later one."""
    with Journal.open(workspace.journal) as journal:
        last = journal.project_ids(slug)[-1]
    found = {name: file_excerpt(workspace.root / PROJECTS, f"{slug}/{name}") for name in _FILES}
    files = {name: document(each) for name, each in found.items() if each}
    contracts = _contracts(workspace.root / PROJECTS, f"{slug}/{CONTRACTS}")
    return {
        "files": {CONTRACTS: contracts} | files if contracts["nodes"] else files,
        "laterRunId": last if last != run_id else None,
    }


def _contracts(root: Path, folder: str) -> Json:
    """As one document: each note, and then its fixtures."""
    names = sorted(each.name for each in (root / folder).glob("*"))
    names.sort(key=lambda name: (name.partition(".")[0], name.partition(".")[2] != "md"))
    nodes, is_cut = list[Node](), len(names) > _MOST_FIXTURES
    for name in names[:_MOST_FIXTURES]:
        if found := file_excerpt(root, f"{folder}/{name}"):
            is_note, is_cut = name.partition(".")[2] == "md", is_cut or found.is_cut
            nodes += markup(found.text) if is_note else [["h2", printable(name)], ["pre", found.text]]
    return {"nodes": nodes, "isCut": is_cut}


def outline(sections: Json) -> Json:
    """Each section is made apart, so that a code block that one leaves open hides no other."""
    nodes: list[Node] = []
    for heading, value in _filled(sections):
        nodes += [["h1", heading], *_nodes(value)]
    return {"nodes": nodes}


def _nodes(value: object) -> list[Node]:
    match value:
        case dict():
            return [["p", ["strong", f"{name}: "], *_nodes(each)] for name, each in _filled(value)]
        case tuple():
            items: list[Node] = [["li", *_nodes(each)] for each in value]
            return [["ul", *items]]
    match markup(excerpt(str(value).encode(errors="replace")).text):
        case [["p", *words]]:
            return [["span", *words]]
        case blocks:
            return blocks


def _filled(fields: Json) -> list[tuple[str, object]]:
    kept = (
        (name.replace("_", " "), value) for name, value in fields.items() if value not in (None, "", (), {})
    )
    return [(name[:1].upper() + name[1:], value) for name, value in kept]
