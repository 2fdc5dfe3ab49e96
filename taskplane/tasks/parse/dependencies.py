"""Which of the tasks that a prompt names it has to wait for."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from taskplane.tasks.ids import split_id
from taskplane.tasks.parse.captions import Outline
from taskplane.tasks.parse.fields import Field
from taskplane.tasks.parse.id_references import Reference, Run, Scanner, hyphenated
from taskplane.tasks.parse.markdown import BULLET, Item, Section, cells, items, numbered, plain, remembered


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.I)


_is_topic = remembered(
    _words(
        r"(?:(?:task|hard|blocking|upstream|required) )?"
        r"(?:dependenc(?:y|ies)|depends (?:up)?on|blocked by|pre-?requisites?|requires|deps)"
        r"(?: tasks)?(?:$|\s*[:(&/,—–-]| and )"
    ).match
)
# These may also head requirements or history, so only IDs of the task's own kind count under them.
_is_loose_topic = remembered(
    _words(
        r"(?:needs|depends|depend[ae]nt (?:up)?on|blockers?|blocked on|pre-?reqs?|pre-?conditions?"
        r"|predecessors?"
        r"|(?:(?:runs?|starts?|comes?|do) )?after|wait(?:s|ing)? (?:for|on)|(?:builds|relies) (?:up)?on"
        r"|(?:required|upstream|blocking|prior|previous|preceding) (?:tasks?|work)"
        r"|before (?:you )?(?:start|begin)\w*"
        r"|(?:must|needs? to) (?:\w+ ){1,2}first)(?:$|\s*[:(&/,?—–-]| and )"
    ).match
)
# Under any other heading that speaks of order, every ID earns a warning.
_is_hinting = remembered(
    _words(r"\b(?:dep[ae]nd(?![ae]nts)|deps\b|pre-?req|blocked|blockers|order|sequenc|upstream task)").search
)
_NONE = _words(
    r"\W*(?:none|nothing|n/?a|nil|null)\b(?!-)"
    r"|\W*no\b(?!-| external)(?:\s*(?:$|[^\w\s])|.{0,30}?\b(?:dep|block|prereq|task))"
    r"|.{0,30}\b(?:has|have|are) no (?:\w+ ){0,2}(?:dep|prereq)"
)
_LABEL = _words(r"[^\w(]*([a-z][a-z /-]{0,40}?)(?: \([^()]*\))?:(?: |$)")
_REQUIRING_LABEL = _words(
    r"(?:(?:hard|blocking|required|upstream|internal) ?)?(?:tasks?|requires?|depends(?: (?:up)?on)?"
    r"|dependenc(?:y|ies)|deps|blocked by|blockers?|after|needs|pre-?req(?:uisite)?s?)?"
)
# Wording that makes the IDs after it background, not requirements.
_ASIDE = _words(
    r"\b(?:external|related|relates|see|soft|optional(?:ly)?|independent(?:ly)?|parallel|informational|background"
    r"|context|references?|recommended|prior art|coordinate|complements?|unlike|similar|supersedes|notes?|if"
    r"|(?:un)?blocks|enables|dependents|downstream|(?:required|needed|followed|used) by|follow-?ups?"
    r"|(?<!start )(?<!begin )before(?! (?:this|start|begin|work|you))"
    r"|conflicts?|nice to have|non-blocking|easier|not(?! (?:start|begin|run|be started))|no|doesn.t)\b"
)
_is_aside = remembered(_ASIDE.search)
_CUE = _words(
    r"\b(?:tasks?|depend(?:s|ent|ing)? (?:up)?on|requires?|needs?|blocked (?:by|on)|after|until"
    r"|(?:start|begin) before"
    r"|waits? (?:for|on)|(?:builds?|relies) (?:up)?on|follows)\b"
)
_MUST_LAND = _words(
    r"\b(?:must|should|needs? to|has to) (?:\w+ ){0,3}?(?:complete|done|finish|merge|land|exist)"
)
# Wording after an ID that takes it back. "Soft delete" and "non-blocking engine" do not.
_HEDGE = _words(
    r"^(?:\s*\([^()]*\))?\W*(?:(?:is|are) )?"
    r"(?:(?:soft|optional|informational|related|unrelated|independent|recommended|coordinate|non-blocking"
    r"|nice to have|not (?:required|needed)|(?:for )?(?:context|reference|background))"
    r"(?: only| dep\w*| coordination)?\s*(?:$|[.,;:)—–]| - )"
    r"|soft (?:dep|coord)|(?:independent|can \w+ (?:in parallel|independently))(?: (?:of|with) this|\W*$)"
    r"|(?:depends?|builds?|waits?) (?:on|for) this|(?:is )?blocked by this)"
    r"|\bnot (?:a )?(?:hard |strict |runtime )?(?:blocker|dependency)\b(?! of)"
    r"|[.;] recommended to|[.;,(] ?not blocking"
)
_NOTE_START = re.compile(r" [-–] |—|[.:] ")
_BETWEEN = _words(r"(?:[,;+&]|\band)(?: tasks?)? *$")
_ALMOST_AN_ID = re.compile(
    r"(?:[Tt]asks? #?|#|[A-Z]{2,}[ _]?(?=0)|0(?=[0-9]))[0-9]"
    r"|.*\b(?:[Tt]he|[Pp]revious) (?:[\w-]+ ){0,3}task\b"
)
_IN_UPPER_CASE = re.compile(r"[A-Z]-[0-9]")
_NOUN_AHEAD = re.compile(r" (?!must|should|needs|has|is)\w")
_ID_AHEAD = re.compile(r"(?:\W*task )?\S{1,80}? ?[0-9]")
_ID_OPENS_ROW = re.compile(
    rf"\n[ \t]*+(?:{BULLET} +(?:\[.\] )?|(?=\S+ must ))([*`\[]*+[A-Za-z][A-Za-z/-]{{0,40}}+[ _]?[0-9].*)"
)
_PROSE_CUES = (
    "depends on ",
    "depend on ",
    "blocked by ",
    "requires ",
    "after ",
    "needs ",
    "wait for ",
    "waits for ",
    "until ",
    "once ",
    "builds on ",
)


@dataclass
class Dependencies:
    taken: list[Reference] = field(default_factory=list)
    mentioned: list[Reference] = field(default_factory=list)  # They look like such, and are not taken.
    unclear: list[Item] = field(default_factory=list)  # They state a dependency, and hold no ID.


def read_dependencies(
    document: Outline, fields: Sequence[Field], in_steps: Container[int], task_id: str, file: str
) -> Dependencies:
    reader = _Reader(task_id, Scanner(file))
    for each in fields:
        if each.name == "dependencies":
            reader.read_field(each)
    for family in document.about(_is_topic):
        reader.read_sections(family, in_steps)
    for family in document.about(_is_loose_topic):
        reader.read_loosely(family, in_steps)
    for section in document.sections:
        if section.line not in in_steps:
            reader.skim(section)
    found = reader.found
    taken: dict[tuple[str, str | None], Reference] = {}
    for reference in sorted(found.taken, key=lambda reference: not reference.certain):
        taken.setdefault((reference.id, reference.area), reference)
    known = {task_id.upper(), *(reference.id for reference in found.taken)}
    in_prose = _in_prose(document.prose, reader.prefix, reader.scanner)
    mentioned = {each.id: each for each in reversed([*found.mentioned, *in_prose])}
    return Dependencies(
        [taken.pop(key) for each in found.taken if (key := (each.id, each.area)) in taken],
        [each for each in reversed(mentioned.values()) if each.id not in known],
        list({item.line: item for item in found.unclear}.values()),
    )


class _Reader:
    def __init__(self, task_id: str, scanner: Scanner, *, guessing: bool = True) -> None:
        self.scanner = scanner
        self.guessing = guessing
        self.task_id = task_id.upper()
        self.prefix = split_id(task_id)[0]
        self.found = Dependencies()
        self._mentioned_in: dict[Section, list[Reference]] = {}

    def read_field(self, field: Field) -> None:
        first, newline, rest = field.value.partition("\n")
        listed = items(newline + rest, field.line)
        if first.strip():
            listed.insert(0, Item(field.line, -1, False, f"Requires: {first}"))
        self._read(listed, aside=not field.official)

    def read_sections(self, sections: Sequence[Section], in_steps: Container[int]) -> None:
        for section in sections:
            background = section is not sections[0] and _is_aside(section.topic) is not None
            before = len(self.found.mentioned)
            self._read(items(section.body, section.line), aside=section.line in in_steps or background)
            self._mentioned_in[section] = self.found.mentioned[before:]

    def read_loosely(self, sections: Sequence[Section], in_steps: Container[int]) -> None:
        other = _Reader(self.task_id, self.scanner, guessing=False)
        other.read_sections(sections, in_steps)
        self.found.mentioned += other.found.mentioned
        self.found.taken += [
            each
            for each in other.found.taken
            if split_id(each.id)[0] == self.prefix and each.id != self.task_id
        ]

    def skim(self, section: Section) -> None:
        """Note the IDs that may be dependencies under a heading that does not say so."""
        if section.level > 1 and _is_hinting(section.topic):
            if section in self._mentioned_in:
                self.found.mentioned += self._mentioned_in[section]
            else:
                self._read(items(section.body, section.line), aside=True)
        elif section.level <= 1 or not _is_aside(section.topic):
            for line, match in numbered(_ID_OPENS_ROW, section.body, section.line):
                found = self.scanner.runs(hyphenated(plain(match[1]), self.prefix), line)
                self.found.mentioned += found[0].references if found and found[0].start == 0 else ()

    def _read(self, listed: Iterable[Item], *, aside: bool) -> None:
        count = len(self.found.taken)
        guesses: list[Reference] = []
        said_none = False
        intro: Item | None = None  # A line such as "Related:", which makes the list under it background.
        explained = -1  # The indent of the last dependency; deeper items are notes on it.
        for item in listed:
            text = _sentence(item, self.task_id, self.scanner)
            label = _LABEL.match(text)
            rest = text[label.end() :] if label else text
            required = label is not None and _REQUIRING_LABEL.fullmatch(label[1]) is not None
            if intro and (item.indent <= intro.indent if intro.listed else text.endswith(":")):
                intro = None
            found = self.scanner.runs(rest, item.line)
            self.found.mentioned += [reference for run in found for reference in run.references]
            if item.indent <= explained:
                explained = -1
            if aside or intro or (label and rest and not required and _ASIDE.search(label[1])):
                continue
            if _NONE.match(rest):
                said_none = said_none or required or not label
                intro = item if text.endswith(":") and not item.listed else None
            elif not found:
                if _ASIDE.search(text) and (text.endswith(":") or item.text.endswith("**")):
                    intro = item
                elif (required and any(map(str.isalnum, rest))) or self._is_garbled(rest):
                    self.found.unclear.append(Item(item.line, item.indent, item.listed, rest))
            elif required or (not said_none and (explained < 0 or found[0].start == 0)):
                stated, guessed = self._judge(rest, found, required=required)
                self.found.taken += stated
                guesses += guessed
                if stated and explained < 0:
                    explained = item.indent
        if self.guessing and len(self.found.taken) == count and not said_none:
            self.found.taken += guesses

    def _is_garbled(self, text: str) -> bool:
        return _ALMOST_AN_ID.match(text) is not None or text.upper().startswith(
            (f"{self.prefix}-", f"{self.prefix}_")
        )

    def _judge(
        self, text: str, found: Sequence[Run], *, required: bool
    ) -> tuple[list[Reference], list[Reference]]:
        """What an item states to be dependencies, and what it only suggests."""
        lead = text[: found[0].start]
        opens = not any(map(str.isalnum, lead))
        sentence = lead.rpartition(". ")[2]
        if not opens and ((_ASIDE.search(sentence) and not required) or "/" in lead.rpartition(" ")[2]):
            return [], []
        references: list[Reference] = []
        for index, run in enumerate(found):
            if index and not _is_next_in_list(text[found[index - 1].end : run.start]):
                break
            note = text[run.end : found[index + 1].start if index + 1 < len(found) else None]
            if _HEDGE.search(note):
                continue
            # "UTF-8 support" and "python-3" are IDs only if a task has them.
            upper = _IN_UPPER_CASE.search(text, run.start, run.end) is not None
            alone = opens and upper and not _NOUN_AHEAD.match(note)
            for reference in run.references:
                if reference.id == self.task_id and not (opens and reference.certain):
                    continue
                sure = alone or split_id(reference.id)[0] == self.prefix or (required and opens and not note)
                references.append(reference if sure else reference._replace(certain=False))
        named = lead.endswith("(") and text[found[0].end :] in (")", ").")  # As in "The schema (TP-1)".
        if opens or required or named or _CUE.search(sentence) or _MUST_LAND.search(text):
            return references, []
        return [], references


def _is_next_in_list(between: str) -> bool:
    """Whether this text parts two entries, as in `TP-1 (schema), TP-2`, and does not start a note."""
    between = re.sub(r"\([^()]*\)|(?<=[Tt]ask):", "", between)
    return "(" not in between and not _NOTE_START.search(between) and _BETWEEN.search(between) is not None


def _sentence(item: Item, task_id: str, scanner: Scanner) -> str:
    """An item as plain text. A table row reads from its first cell with another task's ID."""
    text = plain(re.sub(r"~~.*?~~", "", item.text) if "~~" in item.text else item.text).lstrip("> ")
    text = hyphenated(text, split_id(task_id)[0])
    if not text.startswith("|"):
        return text
    row = [cell for cell in cells(text) if cell.upper() != task_id]
    first = next((index for index, cell in enumerate(row) if scanner.runs(cell, item.line)), None)
    if first is None:
        return ""
    label = f"{row[0]}: " if first and _ASIDE.match(row[0]) else ""
    hedges = [cell for cell in row[first + 1 :] if _HEDGE.match(cell)]
    return label + " — ".join([row[first], *hedges, *row[first + 1 :]])


def _in_prose(prose: str, prefix: str, scanner: Scanner) -> list[Reference]:
    """IDs straight after words such as "depends on", anywhere in the prompt."""
    prose = prose.lower()
    places = []
    for cue in _PROSE_CUES:
        position = 0
        while (position := prose.find(cue, position)) >= 0:
            position += len(cue)
            places.append(position)
    found: list[Reference] = []
    line = counted = 0
    for position in sorted(places):
        line, counted = line + prose.count("\n", counted, position), position
        if _ID_AHEAD.match(prose, position):
            following = scanner.runs(
                hyphenated(plain(prose[position : position + 120]).removeprefix("task "), prefix), line
            )
            found += following[0].references if following and following[0].start == 0 else ()
    return found
