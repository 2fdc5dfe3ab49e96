"""What code can tell of a plan before any model judges it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from taskplane.core.projects.plan_answers import PlanDraft
from taskplane.projects.plans.citations import Sources
from taskplane.tasks.parse.file_scope import normalize_scope_path
from taskplane.tasks.parse.markdown import MarkdownDocument, parse_items

CITED_AIM, TESTABLE_AIM = 80, 90
_SCENARIOS = 3
_FEWEST_WORDS = 4  # Of a claim.
_CRITERIA = re.compile("accept|criteri")
# These say what is wanted or feared, which no line of the code can show.
_NO_CLAIMS = re.compile("accept|criteri|requirement|risk|verif|mortem|test plan|principle|driver|task folder")
_MEASURABLE = re.compile(r"`[^`]+`|[0-9]|\"[^\"]+\"|\w\.[a-z]{1,4}\b|\w/\w")


@dataclass(frozen=True)
class Ratio:
    count: int
    total: int

    def __str__(self) -> str:
        return (
            f"{self.count * 100 // self.total}% ({self.count} of {self.total})" if self.total else "none made"
        )


@dataclass(frozen=True)
class PlanLint:
    graph_faults: tuple[str, ...]
    false_citations: tuple[str, ...]
    gaps: tuple[str, ...]  # The parts that it should have.
    cited: Ratio
    testable: Ratio

    @property
    def faults(self) -> tuple[str, ...]:
        return *self.graph_faults, *self.false_citations, *self.gaps

    def __str__(self) -> str:
        lines = [
            f"Claims that cite a file or a line that exists: {self.cited}; the aim is {CITED_AIM}%.",
            f"Testable criteria: {self.testable}; the aim is {TESTABLE_AIM}%.",
            *self.faults,
        ]
        return "\n".join(f"- {line}" for line in lines)


def examine_draft(
    draft: PlanDraft, sources: Sources, graph_faults: Sequence[str], gaps: Sequence[str]
) -> PlanLint:
    planned = frozenset(normalize_scope_path(path) for task in draft.tasks for path in task.file_scope)
    words = [draft.plan, *(task.mission for task in draft.tasks)]
    criteria = [criterion for task in draft.tasks for criterion in task.acceptance or [""]]
    return PlanLint(
        graph_faults=tuple(graph_faults),
        false_citations=_false_citations(words, sources, planned),
        gaps=tuple(gaps),
        cited=_cited(MarkdownDocument(draft.plan), sources, planned),
        testable=_testable(criteria),
    )


def examine_text(
    plan: str, sources: Sources, graph_faults: Sequence[str], planned: frozenset[str]
) -> PlanLint:
    document = MarkdownDocument(plan)
    criteria = list(_statements(document, about=_CRITERIA, wanted=True))
    return PlanLint(
        graph_faults=tuple(graph_faults),
        false_citations=_false_citations([plan], sources, planned),
        gaps=() if criteria else ("It has no section of acceptance criteria.",),
        cited=_cited(document, sources, planned),
        testable=_testable(criteria),
    )


def consensus_gaps(draft: PlanDraft) -> Iterator[str]:
    if not 3 <= len(draft.principles) <= 5:
        yield f"It has {len(draft.principles)} principles, and should have three to five."
    if not draft.drivers:
        yield "It names no drivers of its decision."
    if len(draft.options) < 2:
        yield "It weighs fewer than two options."
    if not draft.decision:
        yield "It has no decision record."


def deliberate_gaps(draft: PlanDraft) -> Iterator[str]:
    if len(draft.pre_mortem) < _SCENARIOS:
        yield "The planning is deliberate, so it needs a pre-mortem of three scenarios."
    if not (draft.test_plan and any(tests for _, tests in draft.test_plan)):
        yield "The planning is deliberate, so it needs the wider test plan."


def _false_citations(texts: Sequence[str], sources: Sources, planned: frozenset[str]) -> tuple[str, ...]:
    found = (
        each for text in texts for each in sources.false_citations(MarkdownDocument(text).prose, planned)
    )
    return tuple(f"It cites {each}." for each in dict.fromkeys(found))


def _cited(document: MarkdownDocument, sources: Sources, planned: frozenset[str]) -> Ratio:
    statements = _statements(document, about=_NO_CLAIMS, wanted=False)
    claims = [text for text in statements if len(text.split()) >= _FEWEST_WORDS]
    return Ratio(sum(sources.cites(claim, planned) for claim in claims), len(claims))


def _testable(criteria: Sequence[str]) -> Ratio:
    return Ratio(sum(bool(_MEASURABLE.search(each)) for each in criteria), len(criteria))


def _statements(document: MarkdownDocument, *, about: re.Pattern[str], wanted: bool) -> Iterator[str]:
    """The paragraphs and list items in the sections `about` something, or else in all others."""
    sections = document.sections
    starts = (index for index, each in enumerate(sections) if each.level > 1 and about.search(each.topic))
    inside = {each.line for index in starts for each in document.with_subsections(index)}
    for section in sections:
        if (section.line in inside) == wanted:
            yield from (item.text for item in parse_items(section.body, section.line))
