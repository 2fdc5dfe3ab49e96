"""What the property tests share: fixed seeds, text that is near a grammar, and the ways of saving a file."""

import re
import unicodedata

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st


def seeded(examples=100):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


MARKUP = (
    *("\n", "\n\n", " ", "  ", "\t", "\r", "\xa0", "\0", "\x1b[1m", "\u2028", "e\u0301", "İ", "²", "٣", "字"),
    *("#", "\n# ", "\n## ", "\n### ", "*", "**", "_", "`", "\n```", "\n```sh\n", "<!--", "-->", "\n---\n"),
    *("\n- ", "\n  - ", "\n- [ ] ", "\n- [x] ", "\n1. ", "|", ":", ": ", ",", ".", "/", "..", "-", "0", "12"),
    *("(", ")", "[", "]", "{", "}", '"', "'", "\\", "a", "word"),
)


def soup(*phrases, most=25):
    """Random characters seldom get past a parser's first line, so its own words are mixed with markup."""
    pieces = st.sampled_from(phrases or MARKUP) | st.sampled_from(MARKUP)
    return st.lists(pieces, min_size=most // 5, max_size=most).map("".join)


def damaged(text):
    """`text` with a few stretches replaced by markup."""

    def apply(cuts):
        result = text
        for start, length, piece in cuts:
            result = result[:start] + piece + result[start + length :]
        return result

    cut = st.tuples(st.sampled_from(range(len(text))), st.integers(0, 12), st.sampled_from(MARKUP))
    return st.lists(cut, min_size=1, max_size=5).map(apply)


words = st.sampled_from(["export", "résumé", "Größe", "данные", "請求書", "한글", "فاتورة", "Tiếng Việt"])
phrases = st.lists(words, min_size=1, max_size=3).map(" ".join)


def _outside_code(pattern, new):
    return lambda text: re.sub(rf"(`[^`\n]*`)|{pattern}", lambda found: found[1] or new, text)


_TYPINGS = {
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "trailing blanks": lambda text: text.replace("\n", " \t \n"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "narrow spaces": lambda text: text.replace(": ", ":\u202f"),
    "wide gaps": _outside_code(r"(?<=\S) ", "   "),
    "tabs": _outside_code(r"(?<=\S) ", "\t"),
    "no last line end": lambda text: text.removesuffix("\n"),
}


@st.composite
def saved(draw, text, typings=_TYPINGS):
    """The bytes of `text`, as another editor, keyboard or system would have them."""
    for name in draw(st.lists(st.sampled_from(list(typings)), unique=True)):
        text = typings[name](text)
    text = text.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))
