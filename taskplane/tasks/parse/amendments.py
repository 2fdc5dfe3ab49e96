"""The one part of PROMPT.md that may change while its task runs."""

from taskplane.tasks.parse.markdown import Document


def with_amendments_of(original: str, edited: str) -> str:
    """`original` down to its Amendments heading, and `edited` from there on."""
    (fixed, amendments), (_, new) = _split(original), _split(edited)
    if not new:
        return original
    return fixed + ("" if amendments else "\n") + new


def same_above_amendments(one: str, other: str) -> bool:
    """A worker that starts the section may put a rule above it."""
    return _split(one)[0].rstrip("\n- ") == _split(other)[0].rstrip("\n- ")


def _split(text: str) -> tuple[str, str]:
    document = Document(text)
    headings = [part for part in document.sections if part.topic.startswith("amendments")]
    if not headings:
        return text, ""
    lines, start = document.text.split("\n"), min(headings, key=lambda part: part.level).line - 1
    return "".join(f"{line}\n" for line in lines[:start]), "\n".join(lines[start:])
