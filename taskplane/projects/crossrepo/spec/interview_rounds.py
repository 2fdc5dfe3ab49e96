"""The rounds of the interview, and what each shows of the draft spec."""

from collections.abc import Iterator
from dataclasses import dataclass

from taskplane.core.crossrepo.spec import Child, CrossRepoSpec, path_in
from taskplane.core.events import WorkspaceSurveyed
from taskplane.core.projects.plan_answers import Analysis
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.text import listed, shortened

_FIXTURE_LENGTH = 400
ROUNDS = {
    "goal": "Is this the goal?",
    "repositories": "Are these the repositories and packages that change? To add one, give its path.",
    "commands": "Is this how they are built and tested?",
    "contracts": "Are these the contracts between them?",
    "order": "Is this the order of the work?",
    "criteria": "Is each done when this holds?",
    "branches": "Are these the names of their branches?",
    "scope": "Is this what must not change?",
}


@dataclass(frozen=True)
class SpecDraft:
    analysis: Analysis
    outline: CrossRepoSpec
    survey: WorkspaceSurveyed

    def needs_round(self, topic: str) -> bool:
        if topic == "commands":
            return any(self.describe(topic))
        return topic not in ("contracts", "order") or len(self.outline.children) > 1

    def describe(self, topic: str) -> Iterator[str]:
        """Yield the lines that the operator is asked to confirm in one of the `ROUNDS`."""
        children, found = self.outline.children, self.survey.found
        match topic:
            case "goal":
                yield from filter(str.strip, self.analysis.spec.splitlines())
                yield from (f"Assumed: {one_line(text)}" for text in self.analysis.assumptions)
            case "repositories":
                for child in children:
                    yield ": ".join(filter(None, (child.name, one_line(child.scope))))
                chosen = {child.name for child in children}
                if others := [child.name for child in found if child.name not in chosen]:
                    yield f"Not chosen: {listed(others, most=12)}"
            case "commands":  # Commands that the operator has confirmed before are left out.
                known = {commands_of(child) for child in found if child.name in self.survey.remembered}
                yield from (line for line in map(commands_of, children) if line not in known)
            case "contracts":
                for contract in self.outline.contracts:
                    parties = f"from {contract.producer} to {', '.join(contract.consumers)}"
                    yield f"{contract.name}, {parties}: {one_line(contract.meaning)}"
                    for name, text in contract.files.items():
                        yield f"  {name}: {shortened(one_line(text), _FIXTURE_LENGTH)}"
            case "order":
                for child in children:
                    awaited = ", ".join(child.depends_on)
                    yield f"{child.name} waits for {awaited}" if awaited else f"{child.name} starts at once"
            case "criteria":
                for child in children:
                    yield f"{child.name}:"
                    yield from (f"  {n}. {one_line(text)}" for n, text in enumerate(child.criteria, 1))
            case "branches":
                yield from (f"{child.name}: {child.branch}" for child in children)
            case "scope":
                for entry in self.outline.out_of_scope:
                    yield f"{one_line(entry)} (enforced)" if path_in(entry) else one_line(entry)


def commands_of(child: Child) -> str:
    return f"{child.name}: build `{child.build}`, test `{child.test or 'none was found'}`"


def overview(spec: CrossRepoSpec) -> Iterator[str]:
    for child in spec.children:
        yield commands_of(child)
        after = f", after {', '.join(child.depends_on)}" if child.depends_on else ""
        yield f"  on {child.branch}{after}; criteria: {len(child.criteria)}"
    yield f"Contracts: {listed([contract.name for contract in spec.contracts], most=30) or 'none'}"
    yield f"Out of scope: {'; '.join(map(one_line, spec.out_of_scope)) or 'nothing is named'}"
    yield f"Completion: {spec.completion}"
