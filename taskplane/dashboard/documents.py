"""Markdown, a project's files and agents' answers, as trees of elements for the page.

The elements have no attributes, so nothing in a document can fetch or run anything.
"""

import re
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from taskplane.core.crossrepo.spec import CONTRACTS
from taskplane.core.projects.request import PROJECTS
from taskplane.dashboard.previews import Preview, file_preview, preview
from taskplane.projects.folder import PLAN, REVIEW, SPEC, SPEC_DRAFT, SUMMARY, VALIDATION
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.text import printable

Json = dict[str, Any]
Node = str | list["Node"]  # Text, or a tag and its children. `ol` has its start number before them.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_CHECKBOX = re.compile(r"\[([ xX])\] ")
_FILES = (SPEC_DRAFT, SPEC, PLAN, REVIEW, VALIDATION, SUMMARY)
_MAX_FIXTURES = 100


def document(found: Preview | None) -> Json:
    return {"nodes": _parse(found.text) if found else None, "isCut": bool(found and found.is_cut)}


def document_of(text: str) -> Json:
    return document(preview(text.encode(errors="replace")))


def project_files(workspace: Workspace, slug: str) -> Json:
    """Return a project's files. Its runs share one folder, so a later run may have written them."""
    found = {name: file_preview(workspace.root / PROJECTS, f"{slug}/{name}") for name in _FILES}
    files = {name: document(file) for name, file in found.items() if file}
    contracts = _contracts(workspace.root / PROJECTS, f"{slug}/{CONTRACTS}")
    if contracts["nodes"]:
        files = {CONTRACTS: contracts} | files
    return {"files": files}


def _contracts(root: Path, folder: str) -> Json:
    """Join the contracts into one document, with each note followed by its fixtures."""
    names = sorted(path.name for path in (root / folder).glob("*"))
    names.sort(key=lambda name: (name.partition(".")[0], name.partition(".")[2] != "md"))
    nodes, is_cut = list[Node](), len(names) > _MAX_FIXTURES
    for name in names[:_MAX_FIXTURES]:
        if found := file_preview(root, f"{folder}/{name}"):
            is_note, is_cut = name.partition(".")[2] == "md", is_cut or found.is_cut
            nodes += _parse(found.text) if is_note else [["h2", printable(name)], ["pre", found.text]]
    return {"nodes": nodes, "isCut": is_cut}


def outline_document(sections: Json) -> Json:
    """Make a document of named sections. Each is parsed alone, so an unclosed code block hides no other."""
    nodes: list[Node] = []
    for heading, value in _nonempty_fields(sections):
        nodes += [["h1", heading], *_value_nodes(value)]
    return {"nodes": nodes}


def _value_nodes(value: object) -> list[Node]:
    match value:
        case dict():
            fields = _nonempty_fields(value)
            return [["p", ["strong", f"{name}: "], *_value_nodes(part)] for name, part in fields]
        case tuple():
            items: list[Node] = [["li", *_value_nodes(part)] for part in value]
            return [["ul", *items]]
    match _parse(preview(str(value).encode(errors="replace")).text):
        case [["p", *inline]]:
            return [["span", *inline]]
        case blocks:
            return blocks


def _nonempty_fields(fields: Json) -> list[tuple[str, object]]:
    named = ((name.replace("_", " "), value) for name, value in fields.items())
    return [(name[:1].upper() + name[1:], value) for name, value in named if value not in (None, "", (), {})]


def _parse(text: str) -> list[Node]:
    return _children(SyntaxTreeNode(_PARSER.parse(text)))


def _children(parent: SyntaxTreeNode) -> list[Node]:
    nodes: list[Node] = []
    for child in parent.children:
        if child.type in ("em", "strong") and not _is_emphasis(child):
            nodes += [child.markup, *_children(child), child.markup]
        else:
            nodes += _nodes(child)
    return nodes


def _is_emphasis(node: SyntaxTreeNode) -> bool:
    """Agents write `__init__.py` and `src/*.py` without backticks, and those characters must not vanish."""
    previous, inner = node.previous_sibling, "".join(child.content for child in node.children)
    before = previous.content[-1:] if previous and previous.type == "text" else ""
    if node.markup.startswith("_"):
        return " " in inner
    return not (inner.endswith("/") or re.fullmatch(r"[\w/.]", before, re.ASCII))


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "text":
            return [node.content]
        case "softbreak":
            return ["\n"]
        case "code_inline":
            return [["code", node.content]]
        case "fence" | "code_block":
            return [["pre", node.content]]
        case "ordered_list":
            return [["ol", str(node.attrs.get("start", 1)), *_children(node)]]
        case "link" if node.markup == "autolink":
            return _children(node)
        case "link" | "image":
            return [*_children(node), f" ({node.attrs.get('href') or node.attrs.get('src')})"]
        case "inline":
            children = _children(node)
            if children and isinstance(first := children[0], str) and (box := _CHECKBOX.match(first)):
                return [["unticked" if box[1] == " " else "ticked"], first[box.end() :], *children[1:]]
            return children
    return _children(node) if node.hidden else [[node.tag, *_children(node)]]
