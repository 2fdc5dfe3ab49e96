"""Whether an idea is too broad to plan without asking."""

import re

_DETAILED_WORDS = 30
_CONCRETE = re.compile(
    r"`[^`]+`"
    r"|\w\w\.[A-Za-z]{1,5}\b"  # A file.
    r"|(?:^|\s)/\w|\w/\w+/"  # A route or a path.
    r"|\b[a-z]{2,}[A-Z][a-z]|[A-Za-z]_[A-Za-z]|\w\(\)"  # A name from the code.
    r"|(?:^|\s)--[a-z]"
)


def is_broad(idea: str) -> bool:
    return len(idea.split()) < _DETAILED_WORDS and not _CONCRETE.search(idea)
