"""The Amendments section, which is the only part of PROMPT.md that may change while its task runs."""

from taskplane.tasks.parse.markdown import MarkdownDocument


def with_amendments_of(original: str, edited: str) -> str:
    """Return `original` with its Amendments section replaced by the one in `edited`."""
    (fixed, amendments), (_, new) = _split_at_amendments(original), _split_at_amendments(edited)
    if not new:
        return original
    return fixed + ("" if amendments else "\n") + new


def same_above_amendments(one: str, other: str) -> bool:
    """Compare two prompts above their Amendments, ignoring a `---` that a worker may have added there."""
    return _split_at_amendments(one)[0].rstrip("\n- ") == _split_at_amendments(other)[0].rstrip("\n- ")


def _split_at_amendments(text: str) -> tuple[str, str]:
    document = MarkdownDocument(text)
    headings = [part for part in document.sections if part.topic.startswith("amendments")]
    if not headings:
        return text, ""
    lines, start = document.text.split("\n"), min(headings, key=lambda part: part.level).line - 1
    return "".join(f"{line}\n" for line in lines[:start]), "\n".join(lines[start:])
