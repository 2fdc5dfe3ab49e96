"""The answers to a workspace's interview, given beforehand."""

import re
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from taskplane.core.crossrepo.spec import MAX_CHILDREN, NONE, Child, ChildName, Completion, CrossRepoSpec
from taskplane.util.model import Model
from taskplane.util.text import match_name, normalize_name


def _lines(value: object) -> object:
    """One text stands for a list of its lines."""
    if not isinstance(value, str):
        return value or ()
    return (
        []
        if normalize_name(value) == NONE
        else list(filter(None, (_BULLET.sub("", each) for each in value.splitlines())))
    )


def _names(value: object) -> object:
    return _lines(value.replace(",", "\n") if isinstance(value, str) else value)


def _completion(value: object) -> object:
    return match_name(value, get_args(Completion)) or value if isinstance(value, str) else value


_BULLET = re.compile(r"^\s*(?:[-*]\s+)?")
TextLines = Annotated[tuple[str, ...], BeforeValidator(_lines)]
ChildNames = Annotated[tuple[ChildName, ...], BeforeValidator(_names)]


class ChildCommands(Model):
    build: str = ""
    test: str = ""


class InterviewAnswers(Model):
    """What it leaves out is taken as recommended."""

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
        """The children of which it says anything."""
        return list(dict.fromkeys([*self.commands, *(self.order or ()), *self.criteria, *self.branches]))

    def imposed_on(self, outline: CrossRepoSpec) -> CrossRepoSpec:
        """Whatever the analyst has made of them."""
        drafted = {each.name: each for each in outline.children}
        children = [drafted.get(name) or Child(name=name) for name in self.repositories] or outline.children
        return CrossRepoSpec(
            children=tuple(map(self._imposed_on_child, children)),
            contracts=outline.contracts,
            out_of_scope=self.out_of_scope or outline.out_of_scope,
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
