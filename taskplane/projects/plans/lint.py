"""The automatic checks of a plan, which run before any model reviews it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from taskplane.core.projects.plan_answers import PlanDraft
from taskplane.projects.plans.citations import Sources
from taskplane.projects.steps import bulleted
from taskplane.tasks.parse.file_scope import normalize_scope_path
from taskplane.tasks.parse.markdown import MarkdownDocument, one_line, parse_items
from taskplane.util.text import shortened

CITED_AIM, TESTABLE_AIM = 80, 90
_SCENARIOS = 3
_MIN_CLAIM_WORDS = 4
_QUOTE_LENGTH = 80
_SECTIONS = {"requirement": "Requirements", "risk": "Risks", "verif": "Verification"}
_LABEL = re.compile(r"^(?:#+ .*|[-* ]*\*\*[^*\n]+\*\*|[\w ]{1,30}:)", re.MULTILINE)
_CRITERIA = re.compile("accept|criteri")
# These sections say what is wanted or feared, which no line of the code can show.
_NO_CLAIMS = re.compile("accept|criteri|requirement|risk|verif|mortem|test plan|principle|driver|task folder")
_MEASURABLE = re.compile(r"`[^`]+`|[0-9]|\"[^\"]+\"|\w\.[a-z]{1,4}\b|\w/\w")


@dataclass(frozen=True)
class Share:
    count: int
    total: int

    def is_below(self, percent: int) -> bool:
        return self.count * 100 < self.total * percent

    def __str__(self) -> str:
        return (
            f"{self.count * 100 // self.total}% ({self.count} of {self.total})" if self.total else "none made"
        )


@dataclass(frozen=True)
class PlanLint:
    graph_errors: Sequence[str]
    false_citations: Sequence[str]
    gaps: Sequence[str]  # The parts that the plan lacks.
    uncited: Sequence[str]  # The claims that cite nothing.
    untestable: Sequence[str]
    cited: Share
    testable: Share

    @property
    def shortfalls(self) -> list[str]:
        """What the planner must change to reach the aims, with the statements at fault."""
        found = list(self.gaps)
        if self.cited.is_below(CITED_AIM):
            found += (f"This claim cites no file: {_quoted(claim)}" for claim in self.uncited)
        if self.testable.is_below(TESTABLE_AIM):
            found += (f"This criterion is not testable: {_quoted(text)}" for text in self.untestable)
        return found

    def __str__(self) -> str:
        lines = [
            f"Claims that cite a file or a line that exists: {self.cited}; the aim is {CITED_AIM}%.",
            f"Testable criteria: {self.testable}; the aim is {TESTABLE_AIM}%.",
        ]
        return bulleted([*lines, *self.graph_errors, *self.false_citations, *self.shortfalls])


def lint_draft(
    draft: PlanDraft, sources: Sources, graph_errors: Sequence[str], gaps: Sequence[str]
) -> PlanLint:
    planned = frozenset(normalize_scope_path(path) for task in draft.tasks for path in task.file_scope)
    texts = [draft.plan, *(task.mission for task in draft.tasks)]
    criteria = [criterion for task in draft.tasks for criterion in task.acceptance]
    gaps = [
        *gaps,
        *(f'The task "{task.key}" has no criteria.' for task in draft.tasks if not task.acceptance),
    ]
    return _lint(texts, criteria, sources, planned, graph_errors, gaps)


def lint_text(plan: str, sources: Sources, graph_errors: Sequence[str], planned: frozenset[str]) -> PlanLint:
    document = MarkdownDocument(plan)
    criteria = list(_statements(document, about=_CRITERIA, wanted=True))
    gaps = [] if criteria else ["It has no section of acceptance criteria."]
    return _lint([plan], criteria, sources, planned, graph_errors, gaps)


def section_gaps(draft: PlanDraft) -> Iterator[str]:
    """A section may have a heading, or a label in bold."""
    labels = " ".join(_LABEL.findall(draft.plan)).lower()
    yield from (f"It has no section called {name}." for stem, name in _SECTIONS.items() if stem not in labels)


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


def _lint(
    texts: Sequence[str],
    criteria: Sequence[str],
    sources: Sources,
    planned: frozenset[str],
    graph_errors: Sequence[str],
    gaps: Sequence[str],
) -> PlanLint:
    """The first of `texts` is the plan. The others are only checked for false citations."""
    statements = _statements(MarkdownDocument(texts[0]), about=_NO_CLAIMS, wanted=False)
    claims = [text for text in statements if len(text.split()) >= _MIN_CLAIM_WORDS]
    uncited = [claim for claim in claims if not sources.cites(claim, planned)]
    untestable = [criterion for criterion in criteria if not _MEASURABLE.search(criterion)]
    return PlanLint(
        graph_errors,
        _false_citations(texts, sources, planned),
        gaps,
        uncited,
        untestable,
        cited=Share(len(claims) - len(uncited), len(claims)),
        testable=Share(len(criteria) - len(untestable), len(criteria)),
    )


def _quoted(statement: str) -> str:
    return f'"{shortened(one_line(statement), _QUOTE_LENGTH)}"'


def _statements(document: MarkdownDocument, *, about: re.Pattern[str], wanted: bool) -> Iterator[str]:
    """Yield the paragraphs and list items of the sections that match `about`, or of the others."""
    sections = document.sections
    found = (n for n, section in enumerate(sections) if section.level > 1 and about.search(section.topic))
    inside = {section.line for index in found for section in document.with_subsections(index)}
    for section in sections:
        if (section.line in inside) == wanted:
            yield from (item.text for item in parse_items(section.body, section.line))
