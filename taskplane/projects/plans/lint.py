"""The automatic checks of a plan, which run before any model reviews it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from taskplane.core.projects.plan_answers import PlanDraft
from taskplane.projects.plans.citations import Sources
from taskplane.projects.steps import bulleted
from taskplane.tasks.parse.file_scope import normalize_scope_path
from taskplane.tasks.parse.markdown import MarkdownDocument, parse_items

CITED_AIM, TESTABLE_AIM = 80, 90
_SCENARIOS = 3
_MIN_CLAIM_WORDS = 4
_CRITERIA = re.compile("accept|criteri")
# These sections say what is wanted or feared, which no line of the code can show.
_NO_CLAIMS = re.compile("accept|criteri|requirement|risk|verif|mortem|test plan|principle|driver|task folder")
_MEASURABLE = re.compile(r"`[^`]+`|[0-9]|\"[^\"]+\"|\w\.[a-z]{1,4}\b|\w/\w")


@dataclass(frozen=True)
class PlanLint:
    graph_errors: Sequence[str]
    false_citations: Sequence[str]
    gaps: Sequence[str]  # The parts that the plan lacks.
    cited: str
    testable: str

    def __str__(self) -> str:
        lines = [
            f"Claims that cite a file or a line that exists: {self.cited}; the aim is {CITED_AIM}%.",
            f"Testable criteria: {self.testable}; the aim is {TESTABLE_AIM}%.",
        ]
        return bulleted([*lines, *self.graph_errors, *self.false_citations, *self.gaps])


def lint_draft(
    draft: PlanDraft, sources: Sources, graph_errors: Sequence[str], gaps: Sequence[str]
) -> PlanLint:
    planned = frozenset(normalize_scope_path(path) for task in draft.tasks for path in task.file_scope)
    texts = [draft.plan, *(task.mission for task in draft.tasks)]
    criteria = [criterion for task in draft.tasks for criterion in task.acceptance or [""]]
    cited = _cited(MarkdownDocument(draft.plan), sources, planned)
    return PlanLint(graph_errors, _false_citations(texts, sources, planned), gaps, cited, _testable(criteria))


def lint_text(plan: str, sources: Sources, graph_errors: Sequence[str], planned: frozenset[str]) -> PlanLint:
    document = MarkdownDocument(plan)
    criteria = list(_statements(document, about=_CRITERIA, wanted=True))
    gaps = [] if criteria else ["It has no section of acceptance criteria."]
    false_citations, cited = _false_citations([plan], sources, planned), _cited(document, sources, planned)
    return PlanLint(graph_errors, false_citations, gaps, cited, _testable(criteria))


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


def _false_citations(texts: Sequence[str], sources: Sources, planned: frozenset[str]) -> list[str]:
    found = (sources.false_citations(MarkdownDocument(text).prose, planned) for text in texts)
    return [f"It cites {citation}." for citation in dict.fromkeys(chain.from_iterable(found))]


def _cited(document: MarkdownDocument, sources: Sources, planned: frozenset[str]) -> str:
    statements = _statements(document, about=_NO_CLAIMS, wanted=False)
    claims = [text for text in statements if len(text.split()) >= _MIN_CLAIM_WORDS]
    return _percentage([sources.cites(claim, planned) for claim in claims])


def _testable(criteria: Sequence[str]) -> str:
    return _percentage([bool(_MEASURABLE.search(criterion)) for criterion in criteria])


def _percentage(results: Sequence[bool]) -> str:
    count, total = sum(results), len(results)
    return f"{count * 100 // total}% ({count} of {total})" if total else "none made"


def _statements(document: MarkdownDocument, *, about: re.Pattern[str], wanted: bool) -> Iterator[str]:
    """Yield the paragraphs and list items of the sections that match `about`, or of the others."""
    sections = document.sections
    found = (n for n, section in enumerate(sections) if section.level > 1 and about.search(section.topic))
    inside = {section.line for index in found for section in document.with_subsections(index)}
    for section in sections:
        if (section.line in inside) == wanted:
            yield from (item.text for item in parse_items(section.body, section.line))
