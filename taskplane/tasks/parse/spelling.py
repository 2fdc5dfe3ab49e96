"""The right spelling of the headings and field names that carry meaning."""

import re
from functools import lru_cache

from taskplane.util.text import nearest

_NAMES = (
    *("dependencies", "dependency", "task dependencies", "depends on", "depends upon", "blocked by"),
    *("prerequisites", "prerequisite", "file scope", "review level", "steps", "implementation steps"),
    *("completion criteria", "acceptance criteria"),
    # These mean the opposite of a name above, and are here so that they are not corrected to it.
    *("dependents", "dependent", "dependent tasks", "task dependents", "depended on", "blocked"),
)
_NAME = re.compile(r"[a-z][a-z _-]{3,22}[a-z](?=$|\s*[:(])")


@lru_cache(maxsize=1024)
def respelled(topic: str) -> str:
    """`topic`, in lower case, with a slip such as "dependancies" or "file_scope" put right."""
    if not (match := _NAME.match(topic)):
        return topic
    written = re.sub(r"[_-]", " ", match[0])
    similar = [name for name in _NAMES if name[0] == written[0] and abs(len(name) - len(written)) <= 2]
    swapped = next((name for name in similar if sorted(name) == sorted(written)), None)
    meant = swapped or nearest(written, similar, least=0.82)
    return meant + topic[match.end() :] if meant else topic
