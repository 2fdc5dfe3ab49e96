"""The answers to a workspace's interview, given beforehand."""

from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator, Field

from taskplane.batch.outline import MAX_CHILDREN, Child, ChildName, Completion, Outline
from taskplane.model import Model

Item = TypeVar("Item")
Several = Annotated[
    tuple[Item, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or ())
]


class Commands(Model):
    build: str = ""
    test: str = ""


class Sheet(Model):
    """What it leaves out is taken as recommended."""

    goal: Several[str] = ()
    repositories: Several[ChildName] = Field((), max_length=MAX_CHILDREN)
    commands: dict[ChildName, Commands] = Field(default_factory=dict)
    contracts: Several[str] = ()
    order: dict[ChildName, Several[ChildName]] | None = None
    criteria: dict[ChildName, Several[str]] = Field(default_factory=dict)
    branches: dict[ChildName, str] = Field(default_factory=dict)
    completion: Completion = "staged"
    out_of_scope: Several[str] = ()
    review: Literal["start", "ask"] = "start"

    @property
    def named(self) -> list[str]:
        """The children of which it says anything."""
        return list(dict.fromkeys([*self.commands, *(self.order or ()), *self.criteria, *self.branches]))

    def imposed_on(self, outline: Outline) -> Outline:
        """Whatever the analyst has made of them."""
        drafted = {each.name: each for each in outline.children}
        children = [drafted.get(name) or Child(name=name) for name in self.repositories] or outline.children
        return Outline(
            children=tuple(map(self._imposed_on_child, children)),
            contracts=outline.contracts,
            out_of_scope=self.out_of_scope or outline.out_of_scope,
            completion=self.completion,
        )

    def _imposed_on_child(self, child: Child) -> Child:
        commands = self.commands.get(child.name, Commands())
        return Child(
            name=child.name,
            scope=child.scope,
            criteria=self.criteria.get(child.name) or child.criteria,
            depends_on=child.depends_on if self.order is None else self.order.get(child.name, ()),
            build=commands.build or child.build,
            test=commands.test or child.test,
            branch=self.branches.get(child.name) or child.branch,
        )
