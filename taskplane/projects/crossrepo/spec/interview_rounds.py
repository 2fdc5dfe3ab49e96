"""What the interview shows of a draft, subject by subject."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from taskplane.core.crossrepo.spec import Child, CrossRepoSpec, path_in
from taskplane.core.events import WorkspaceSurveyed
from taskplane.core.projects.plan_answers import Analysis
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.text import listed, shortened

_FIXTURE_LENGTH = 400


@dataclass(frozen=True)
class SpecDraft:
    """The spec so far."""

    analysis: Analysis
    outline: CrossRepoSpec
    survey: WorkspaceSurveyed


@dataclass(frozen=True)
class Round:
    name: str
    question: str
    lines: Callable[[SpecDraft], Iterator[str]]
    is_due: Callable[[SpecDraft], bool] = lambda _: True


def commands_of(child: Child) -> str:
    return f"{child.name}: build `{child.build}`, test `{child.test or 'none was found'}`"


def _goal(sketch: SpecDraft) -> Iterator[str]:
    yield from filter(str.strip, sketch.analysis.spec.splitlines())
    yield from (f"Assumed: {one_line(each)}" for each in sketch.analysis.assumptions)


def _repositories(sketch: SpecDraft) -> Iterator[str]:
    children = sketch.outline.children
    yield from (": ".join(filter(None, (each.name, one_line(each.scope)))) for each in children)
    chosen = {each.name for each in children}
    if others := [each.name for each in sketch.survey.found if each.name not in chosen]:
        yield f"Not chosen: {listed(others, most=12)}"


def _commands(sketch: SpecDraft) -> Iterator[str]:
    """Those that the operator has never confirmed."""
    known = {commands_of(each) for each in sketch.survey.found if each.name in sketch.survey.remembered}
    return (line for line in map(commands_of, sketch.outline.children) if line not in known)


def _contracts(sketch: SpecDraft) -> Iterator[str]:
    for each in sketch.outline.contracts:
        yield f"{each.name}, from {each.producer} to {', '.join(each.consumers)}: {one_line(each.meaning)}"
        yield from (
            f"  {name}: {shortened(one_line(text), _FIXTURE_LENGTH)}" for name, text in each.files.items()
        )


def _order(sketch: SpecDraft) -> Iterator[str]:
    for child in sketch.outline.children:
        yield f"{child.name} " + (
            f"waits for {', '.join(child.depends_on)}" if child.depends_on else "starts at once"
        )


def _criteria(sketch: SpecDraft) -> Iterator[str]:
    for child in sketch.outline.children:
        yield f"{child.name}:"
        yield from (f"  {number}. {one_line(text)}" for number, text in enumerate(child.criteria, 1))


def _branches(sketch: SpecDraft) -> Iterator[str]:
    return (f"{child.name}: {child.branch}" for child in sketch.outline.children)


def _out_of_scope(sketch: SpecDraft) -> Iterator[str]:
    return (one_line(each) + " (enforced)" * bool(path_in(each)) for each in sketch.outline.out_of_scope)


def _has_several(sketch: SpecDraft) -> bool:
    return len(sketch.outline.children) > 1


ROUNDS = (
    Round("goal", "Is this the goal?", _goal),
    Round("repositories", "Are these the repositories and packages that change?", _repositories),
    Round("commands", "Is this how they are built and tested?", _commands, lambda each: any(_commands(each))),
    Round("contracts", "Are these the contracts between them?", _contracts, _has_several),
    Round("order", "Is this the order of the work?", _order, _has_several),
    Round("criteria", "Is each done when this holds?", _criteria),
    Round("branches", "Are these the names of their branches?", _branches),
    Round("scope", "Is this what must not change?", _out_of_scope),
)


def overview(outline: CrossRepoSpec) -> Iterator[str]:
    for child in outline.children:
        yield commands_of(child)
        after = f", after {', '.join(child.depends_on)}" if child.depends_on else ""
        yield f"  on {child.branch}{after}; criteria: {len(child.criteria)}"
    yield f"Contracts: {listed([each.name for each in outline.contracts], most=30) or 'none'}"
    yield f"Out of scope: {'; '.join(map(one_line, outline.out_of_scope)) or 'nothing is named'}"
    yield f"Completion: {outline.completion}"
