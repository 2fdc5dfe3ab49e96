"""Whether an idea is too broad to plan without asking."""

import re

_DETAILED_WORDS = 30
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")  # Chinese and Japanese have no spaces.
_CONCRETE = re.compile(
    r"`[^`]+`"
    r"|\b(?![A-Z][a-z]+\.js\b)\w{2,}\.[A-Za-z]{1,5}\b"  # A file, which Node.js is not.
    r"|(?:^|\s)/\w|\w/\w+/"  # A route or a path.
    r"|\b[a-z]{2,}[A-Z][a-z]|[A-Za-z]_[A-Za-z]|\w\(\)"  # A name from the code.
    r"|(?:^|\s)--[a-z]"
)


def is_broad(idea: str) -> bool:
    return len(_WORD.findall(idea)) < _DETAILED_WORDS and not _CONCRETE.search(idea)
