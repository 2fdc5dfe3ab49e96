"""Guessing a task's category from keywords in its title and at the start of its mission.

The rest of the prompt is ignored, because nearly every prompt mentions documentation, architecture and tests.
"""

import re

from taskplane.tasks.categories import CATEGORIES
from taskplane.tasks.parse.markdown import MarkdownDocument
from taskplane.tasks.task import Detection

_MIN_KEYWORDS = 2
_MISSION_LENGTH = 400
_is_mission = re.compile(r"(?:mission|task|goal|objective|summary|description|overview|purpose)$").match
_NOT_PROSE = re.compile(r"`[^`\n]*`|(?<![^\s`])\S*\w[._]\w\S*|^\W*\w[\w ]{0,20}\**:\*.*", re.MULTILINE)
_WORD = re.compile(r"[a-z0-9]+")
_KEYWORDS = {
    form + plural: (category.name, keyword.partition("/")[0])
    for category in CATEGORIES.values()
    for keyword in filter(None, category.keywords.split(", "))
    for form in keyword.split("/")
    for plural in ("", "s")
}


def detect_category(title: str, document: MarkdownDocument) -> Detection | None:
    """Return the category with the most keywords, or None if there are too few or two categories tie."""
    text = f"{title[:_MISSION_LENGTH]}\n{_mission_start(document)}"
    words = _WORD.findall(_NOT_PROSE.sub(" ", text).lower())
    phrases = [" ".join(words[start : start + count]) for start in range(len(words)) for count in (1, 2)]
    hits = dict.fromkeys(filter(None, map(_KEYWORDS.get, phrases)))
    found = {name: tuple(keyword for owner, keyword in hits if owner == name) for name in CATEGORIES}
    best, second, *_ = sorted(found, key=lambda name: -len(found[name]))
    is_clear = len(found[best]) >= _MIN_KEYWORDS and len(found[best]) > len(found[second])
    return Detection(category=best, keywords=found[best]) if is_clear else None


def _mission_start(document: MarkdownDocument) -> str:
    """Return the start of the mission section or, without one, of the text under the title."""
    missions = [section for section in document.sections if section.level and _is_mission(section.topic)]
    return "".join(part.body for part in missions[:1] or document.sections[:2]).strip()[:_MISSION_LENGTH]
