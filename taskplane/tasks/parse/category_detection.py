"""The category that a task seems to have, by the words of its title and of its mission's beginning.

The rest of a prompt is left out: nearly every one speaks of documentation, architecture and tests somewhere.
"""

import re

from taskplane.tasks.categories import CATEGORIES
from taskplane.tasks.parse.markdown import Document, remembered
from taskplane.tasks.task import Detection

_FEWEST_KEYWORDS = 2
_MISSION_LENGTH = 400
_is_mission = remembered(
    re.compile(r"(?:mission|task|goal|objective|summary|description|overview|purpose)$").match
)
_NO_PROSE = re.compile(r"`[^`\n]*`|(?<![^\s`])\S*\w[._]\w\S*|^\W*\w[\w ]{0,20}\**:\*.*", re.MULTILINE)
_WORD = re.compile(r"[a-z0-9]+")
_KEYWORDS = {
    form + plural: (category.name, keyword.partition("/")[0])
    for category in CATEGORIES.values()
    for keyword in filter(None, category.keywords.split(", "))
    for form in keyword.split("/")
    for plural in ("", "s")
}
_FIRST_WORDS = {phrase.partition(" ")[0] for phrase in _KEYWORDS}


def detect_category(title: str, document: Document) -> Detection | None:
    """None where two categories fit equally well."""
    words = _WORD.findall(_NO_PROSE.sub(" ", f"{title[:_MISSION_LENGTH]}\n{_mission(document)}").lower())
    starts = [start for start, word in enumerate(words) if word in _FIRST_WORDS]
    phrases = [" ".join(words[start : start + count]) for start in starts for count in (1, 2)]
    hits = dict.fromkeys(filter(None, map(_KEYWORDS.get, phrases)))
    if len(hits) < _FEWEST_KEYWORDS:
        return None
    found = {name: tuple(keyword for owner, keyword in hits if owner == name) for name in CATEGORIES}
    best, second, *_ = sorted(found, key=lambda name: -len(found[name]))
    is_clear = len(found[best]) >= _FEWEST_KEYWORDS and len(found[best]) > len(found[second])
    return Detection(category=best, keywords=found[best]) if is_clear else None


def _mission(document: Document) -> str:
    """Without a section of its own, it is what stands under the title."""
    own = next((each for each in document.sections if each.level and _is_mission(each.topic)), None)
    return "".join(each.body for each in ([own] if own else document.sections[:2])).strip()[:_MISSION_LENGTH]
