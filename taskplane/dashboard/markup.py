"""Markdown as a tree of harmless elements. It has no attributes, so nothing in it can fetch or run."""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

Node = str | list["Node"]  # Text, or a tag and its children. Before those, `ol` has its first number.

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_BOX = re.compile(r"\[([ xX])\] ")


def markup(text: str) -> list[Node]:
    return _children(SyntaxTreeNode(_PARSER.parse(text)))


def _children(parent: SyntaxTreeNode) -> list[Node]:
    return [node for child in parent.children for node in _nodes(child)]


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
            if children and isinstance(first := children[0], str) and (box := _BOX.match(first)):
                return [["unticked" if box[1] == " " else "ticked"], first[box.end() :], *children[1:]]
            return children
    return _children(node) if node.hidden else [[node.tag, *_children(node)]]
