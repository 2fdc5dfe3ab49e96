"""The answers file, which replaces the operator in the interview of a cross-repository run."""

import re
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from taskplane.core.crossrepo.spec import MAX_CHILDREN, NONE, Child, ChildName, Completion, CrossRepoSpec
from taskplane.util.model import Model
from taskplane.util.text import match_name, normalize_name

_BULLET = re.compile(r"^\s*(?:[-*]\s+)?")


def _lines(value: object) -> object:
    """Turn a text into the list of its lines, without their bullets."""
    if not isinstance(value, str):
        return value or ()
    if normalize_name(value) == NONE:
        return []
    return [text for line in value.splitlines() if (text := _BULLET.sub("", line))]


def _names(value: object) -> object:
    return _lines(value.replace(",", "\n") if isinstance(value, str) else value)


def _completion(value: object) -> object:
    return (match_name(value, get_args(Completion)) or value) if isinstance(value, str) else value


TextLines = Annotated[tuple[str, ...], BeforeValidator(_lines)]
ChildNames = Annotated[tuple[ChildName, ...], BeforeValidator(_names)]


class ChildCommands(Model):
    build: str = ""
    test: str = ""


class InterviewAnswers(Model):
    """For a question that the file leaves out, the recommended answer is taken."""

    goal: TextLines = ()
    repositories: ChildNames = Field((), max_length=MAX_CHILDREN)
    commands: dict[ChildName, ChildCommands] = Field(default_factory=dict)
    contracts: TextLines = ()
    order: dict[ChildName, ChildNames] | None = None
    criteria: dict[ChildName, TextLines] = Field(default_factory=dict)
    branches: dict[ChildName, str] = Field(default_factory=dict)
    completion: Annotated[Completion, BeforeValidator(_completion)] = "staged"
    out_of_scope: TextLines = ()
    review: Literal["start", "ask"] = "start"

    @property
    def named(self) -> list[str]:
        """The children that have an answer of their own."""
        return list(dict.fromkeys([*self.commands, *(self.order or ()), *self.criteria, *self.branches]))

    def override(self, draft: CrossRepoSpec) -> CrossRepoSpec:
        """Return the analyst's draft, overridden by these answers."""
        drafted = {child.name: child for child in draft.children}
        children = [drafted.get(name) or Child(name=name) for name in self.repositories] or draft.children
        return CrossRepoSpec(
            children=tuple(map(self._imposed_on_child, children)),
            contracts=draft.contracts,
            out_of_scope=self.out_of_scope or draft.out_of_scope,
            completion=self.completion,
        )

    def _imposed_on_child(self, child: Child) -> Child:
        commands = self.commands.get(child.name, ChildCommands())
        return Child(
            name=child.name,
            scope=child.scope,
            criteria=self.criteria.get(child.name) or child.criteria,
            depends_on=child.depends_on if self.order is None else self.order.get(child.name, ()),
            build=commands.build or child.build,
            test=commands.test or child.test,
            branch=self.branches.get(child.name) or child.branch,
        )
