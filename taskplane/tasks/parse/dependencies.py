"""Deciding which of the task IDs in a prompt are dependencies, and which are only mentioned."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from taskplane.tasks.ids import split_id
from taskplane.tasks.parse.fields import Field
from taskplane.tasks.parse.id_references import IdGroup, IdScanner, Reference, normalize_ids
from taskplane.tasks.parse.informal_headings import CaptionedDocument
from taskplane.tasks.parse.markdown import (
    BULLET,
    Item,
    Section,
    line_matches,
    parse_items,
    strip_markup,
    table_cells,
)

_ignore_case = partial(re.compile, flags=re.IGNORECASE)

_is_topic = _ignore_case(
    r"(?:(?:task|hard|blocking|upstream|required) )?"
    r"(?:dependenc(?:y|ies)|depends (?:up)?on|blocked by|pre-?requisites?|requires|deps)"
    r"(?: tasks)?(?:$|\s*[:(&/,—–-]| and )"
).match
# These headings may also introduce requirements or history, so only IDs with the task's prefix count.
_is_ambiguous_topic = _ignore_case(
    r"(?:needs|depends|depend[ae]nt (?:up)?on|blockers?|blocked on|pre-?reqs?|pre-?conditions?"
    r"|predecessors?"
    r"|(?:(?:runs?|starts?|comes?|do) )?after|wait(?:s|ing)? (?:for|on)|(?:builds|relies) (?:up)?on"
    r"|(?:required|upstream|blocking|prior|previous|preceding) (?:tasks?|work)"
    r"|before (?:you )?(?:start|begin)\w*"
    r"|(?:must|needs? to) (?:\w+ ){1,2}first)(?:$|\s*[:(&/,?—–-]| and )"
).match
# Under any other heading about ordering, every ID causes a warning.
_is_about_order = _ignore_case(
    r"\b(?:dep[ae]nd(?![ae]nts)|deps\b|pre-?req|blocked|blockers|order|sequenc|upstream task)"
).search
_NONE = _ignore_case(
    r"\W*(?:none|nothing|n/?a|nil|null)\b(?!-)"
    r"|\W*no\b(?!-| external)(?:\s*(?:$|[^\w\s])|.{0,30}?\b(?:dep|block|prereq|task))"
    r"|.{0,30}\b(?:has|have|are) no (?:\w+ ){0,2}(?:dep|prereq)"
)
_LABEL = _ignore_case(r"[^\w(]*([a-z][a-z /-]{0,40}?)(?: \([^()]*\))?:(?: |$)")
_REQUIRING_LABEL = _ignore_case(
    r"(?:(?:hard|blocking|required|upstream|internal) ?)?(?:tasks?|requires?|depends(?: (?:up)?on)?"
    r"|dependenc(?:y|ies)|deps|blocked by|blockers?|after|needs|pre-?req(?:uisite)?s?)?"
)
# This wording makes the IDs after it background information instead of dependencies.
_BACKGROUND = _ignore_case(
    r"\b(?:external|related|relates|see|soft|optional(?:ly)?|independent(?:ly)?|parallel|informational|background"
    r"|context|references?|recommended|prior art|coordinate|complements?|unlike|similar|supersedes|notes?|if"
    r"|(?:un)?blocks|enables|dependents|downstream|(?:required|needed|followed|used) by|follow-?ups?"
    r"|(?<!start )(?<!begin )before(?! (?:this|start|begin|work|you))"
    r"|conflicts?|nice to have|non-blocking|easier|not(?! (?:start|begin|run|be started))|no|doesn.t)\b"
)
_CUE = _ignore_case(
    r"\b(?:tasks?|depend(?:s|ent|ing)? (?:up)?on|requires?|needs?|blocked (?:by|on)|after|until"
    r"|(?:start|begin) before"
    r"|waits? (?:for|on)|(?:builds?|relies) (?:up)?on|follows)\b"
)
_MUST_LAND = _ignore_case(
    r"\b(?:must|should|needs? to|has to) (?:\w+ ){0,3}?(?:complete|done|finish|merge|land|exist)"
)
# After an ID, this wording cancels the dependency. "Soft delete" and "non-blocking engine" do not.
_DISCLAIMER = _ignore_case(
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
_SEPARATOR = _ignore_case(r"(?:[,;+&]|\band)(?: tasks?)? *$")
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
_PROSE_CUE = re.compile(r"(?:depends? on|blocked by|requires|after|needs|waits? for|until|once|builds on) ")


@dataclass
class ParsedDependencies:
    taken: list[Reference] = field(default_factory=list)
    mentioned: list[Reference] = field(default_factory=list)  # These only resemble dependencies.
    unclear: list[Item] = field(default_factory=list)  # Items that state a dependency but have no ID.


def read_dependencies(
    document: CaptionedDocument, fields: Sequence[Field], in_steps: Container[int], task_id: str, file: str
) -> ParsedDependencies:
    reader = _DependencyReader(task_id, IdScanner(file))
    for header_field in fields:
        if header_field.name == "dependencies":
            reader.read_field(header_field)
    for group in document.sections_about(_is_topic):
        reader.read_sections(group, in_steps)
    for group in document.sections_about(_is_ambiguous_topic):
        reader.read_ambiguous_sections(group, in_steps)
    for section in document.sections:
        if section.line not in in_steps:
            reader.find_mentions(section)
    found = reader.found
    taken: dict[tuple[str, str | None], Reference] = {}
    for reference in sorted(found.taken, key=lambda reference: not reference.certain):
        taken.setdefault((reference.id, reference.area), reference)
    known = {task_id.upper(), *(reference.id for reference in found.taken)}
    in_prose = _find_in_prose(document.prose, reader.prefix, reader.scanner)
    mentioned = {ref.id: ref for ref in reversed([*found.mentioned, *in_prose])}
    return ParsedDependencies(
        [taken.pop(key) for ref in found.taken if (key := (ref.id, ref.area)) in taken],
        [ref for ref in reversed(mentioned.values()) if ref.id not in known],
        list({item.line: item for item in found.unclear}.values()),
    )


class _DependencyReader:
    def __init__(self, task_id: str, scanner: IdScanner, *, guessing: bool = True) -> None:
        self.scanner = scanner
        self.guessing = guessing
        self.task_id = task_id.upper()
        self.prefix = split_id(task_id)[0]
        self.found = ParsedDependencies()
        self._mentioned_in: dict[Section, list[Reference]] = {}

    def read_field(self, field: Field) -> None:
        first, newline, rest = field.value.partition("\n")
        listed = parse_items(newline + rest, field.line)
        if first.strip():
            listed.insert(0, Item(field.line, -1, False, f"Requires: {first}"))
        self._read_items(listed, background=not field.describes_task)

    def read_sections(self, sections: Sequence[Section], in_steps: Container[int]) -> None:
        for section in sections:
            unrelated = section is not sections[0] and _BACKGROUND.search(section.topic) is not None
            before = len(self.found.mentioned)
            background = unrelated or section.line in in_steps
            self._read_items(parse_items(section.body, section.line), background=background)
            self._mentioned_in[section] = self.found.mentioned[before:]

    def read_ambiguous_sections(self, sections: Sequence[Section], in_steps: Container[int]) -> None:
        """Read sections with an ambiguous heading, accepting only IDs that have this task's prefix."""
        other = _DependencyReader(self.task_id, self.scanner, guessing=False)
        other.read_sections(sections, in_steps)
        self.found.mentioned += other.found.mentioned
        self.found.taken += [
            ref for ref in other.found.taken if split_id(ref.id)[0] == self.prefix and ref.id != self.task_id
        ]

    def find_mentions(self, section: Section) -> None:
        """Record the IDs that may be dependencies in a section whose heading does not say so."""
        if section.level > 1 and _is_about_order(section.topic):
            if section in self._mentioned_in:
                self.found.mentioned += self._mentioned_in[section]
            else:
                self._read_items(parse_items(section.body, section.line), background=True)
        elif section.level <= 1 or not _BACKGROUND.search(section.topic):
            for line, match in line_matches(_ID_OPENS_ROW, section.body, section.line):
                text = normalize_ids(strip_markup(match[1]), self.prefix)
                self.found.mentioned += _leading_references(text, line, self.scanner)

    def _read_items(self, listed: Iterable[Item], *, background: bool) -> None:
        """Read a list of items. With `background`, their IDs count only as mentions."""
        count = len(self.found.taken)
        guesses: list[Reference] = []
        said_none = False
        intro: Item | None = None  # A line such as "Related:", which makes the list under it background.
        dependency_indent = -1  # The indent of the last dependency; deeper items are notes on it.
        for item in listed:
            text = _item_text(item, self.task_id, self.scanner)
            label = _LABEL.match(text)
            rest = text[label.end() :] if label else text
            required = label is not None and _REQUIRING_LABEL.fullmatch(label[1]) is not None
            if intro and (item.indent <= intro.indent if intro.listed else text.endswith(":")):
                intro = None
            found = self.scanner.find_groups(rest, item.line)
            self.found.mentioned += [reference for group in found for reference in group.references]
            if item.indent <= dependency_indent:
                dependency_indent = -1
            if background or intro or (label and rest and not required and _BACKGROUND.search(label[1])):
                continue
            if _NONE.match(rest):
                said_none = said_none or required or not label
                intro = item if text.endswith(":") and not item.listed else None
            elif not found:
                if _BACKGROUND.search(text) and (text.endswith(":") or item.text.endswith("**")):
                    intro = item
                elif (required and any(map(str.isalnum, rest))) or self._is_malformed_id(rest):
                    self.found.unclear.append(Item(item.line, item.indent, item.listed, rest))
            elif required or (not said_none and (dependency_indent < 0 or found[0].start == 0)):
                stated, guessed = self._classify(rest, found, required=required)
                self.found.taken += stated
                guesses += guessed
                if stated and dependency_indent < 0:
                    dependency_indent = item.indent
        if self.guessing and len(self.found.taken) == count and not said_none:
            self.found.taken += guesses

    def _is_malformed_id(self, text: str) -> bool:
        has_own_prefix = text.upper().startswith((f"{self.prefix}-", f"{self.prefix}_"))
        return has_own_prefix or _ALMOST_AN_ID.match(text) is not None

    def _classify(
        self, text: str, found: Sequence[IdGroup], *, required: bool
    ) -> tuple[list[Reference], list[Reference]]:
        """Return the dependencies that an item states, and those that it only suggests."""
        lead = text[: found[0].start]
        opens = not any(map(str.isalnum, lead))
        sentence = lead.rpartition(". ")[2]
        if not opens and ((_BACKGROUND.search(sentence) and not required) or "/" in lead.rpartition(" ")[2]):
            return [], []
        references: list[Reference] = []
        for index, group in enumerate(found):
            if index and not _is_next_in_list(text[found[index - 1].end : group.start]):
                break
            note = text[group.end : found[index + 1].start if index + 1 < len(found) else None]
            if _DISCLAIMER.search(note):
                continue
            # "UTF-8 support" and "python-3" are IDs only if a task has them.
            upper = _IN_UPPER_CASE.search(text, group.start, group.end) is not None
            alone = opens and upper and not _NOUN_AHEAD.match(note)
            for reference in group.references:
                if reference.id == self.task_id and not (opens and reference.certain):
                    continue
                sure = alone or split_id(reference.id)[0] == self.prefix or (required and opens and not note)
                references.append(reference if sure else reference._replace(certain=False))
        named = lead.endswith("(") and text[found[0].end :] in (")", ").")  # As in "The schema (TP-1)".
        if opens or required or named or _CUE.search(sentence) or _MUST_LAND.search(text):
            return references, []
        return [], references


def _is_next_in_list(between: str) -> bool:
    """Tell whether the text separates two entries, as in `TP-1 (schema), TP-2`, and starts no note."""
    between = re.sub(r"\([^()]*\)|(?<=[Tt]ask):", "", between)
    return "(" not in between and not _NOTE_START.search(between) and _SEPARATOR.search(between) is not None


def _item_text(item: Item, task_id: str, scanner: IdScanner) -> str:
    """Return an item as plain text. A table row starts at its first cell that has another task's ID."""
    text = strip_markup(re.sub(r"~~.*?~~", "", item.text)).lstrip("> ")
    text = normalize_ids(text, split_id(task_id)[0])
    if not text.startswith("|"):
        return text
    row = [cell for cell in table_cells(text) if cell.upper() != task_id]
    first = next((index for index, cell in enumerate(row) if scanner.find_groups(cell, item.line)), None)
    if first is None:
        return ""
    label = f"{row[0]}: " if first and _BACKGROUND.match(row[0]) else ""
    disclaimers = [cell for cell in row[first + 1 :] if _DISCLAIMER.match(cell)]
    return label + " — ".join([row[first], *disclaimers, *row[first + 1 :]])


def _find_in_prose(prose: str, prefix: str, scanner: IdScanner) -> list[Reference]:
    """Find the IDs that directly follow words such as "depends on", anywhere in the prompt."""
    prose = prose.lower()
    found: list[Reference] = []
    for line, cue in line_matches(_PROSE_CUE, prose):
        if _ID_AHEAD.match(prose, cue.end()):
            following = strip_markup(prose[cue.end() : cue.end() + 120]).removeprefix("task ")
            found += _leading_references(normalize_ids(following, prefix), line, scanner)
    return found


def _leading_references(text: str, line: int, scanner: IdScanner) -> list[Reference]:
    groups = scanner.find_groups(text, line)
    return groups[0].references if groups and groups[0].start == 0 else []
