"""The draft pull request of a branch that was cut out of an orch branch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from taskplane.delivery.branch_extractor import BranchExtractor
from taskplane.delivery.github.client import GitHub, PullRequest, as_title, framed
from taskplane.util.errors import UserError

_CUT = "\n\n…\n"


@dataclass(frozen=True)
class DraftPullRequest:
    github: GitHub
    cutter: BranchExtractor
    remedy: str  # For a branch of that name that someone else has pushed.

    @property
    def branch(self) -> str:
        return self.cutter.branch

    @cached_property
    def request(self) -> PullRequest | None:
        """As it was before `publish`."""
        return self.github.find(self.branch)

    @cached_property
    def pushed(self) -> str | None:
        """The remote's tip before `publish`."""
        github = self.github
        if (tip := github.fetch(self.branch)) and not self.cutter.has_made(tip):
            raise UserError(
                f"{github.remote} has a branch {self.branch}, and this run did not make it",
                hint=f"{self.remedy}, and {github.again}",
            )
        return tip

    def publish(
        self, base: str, title: str, text: str, *, may_retarget: bool, commit: str | None = None
    ) -> str:
        """Returns its URL. It is looked for first, so that no kill and no second try opens another."""
        request, _ = self.request, self.pushed
        self.github.push(self.branch, commit)
        if not (request and request.is_open):
            return self.github.open(self.branch, base, as_title(title), _body(text), draft=True)
        self.github.edit(request, _body(text, request.body), base=base if may_retarget else None)
        return request.url

    def rewrite(self, text: str) -> None:
        if not (request := self.github.find(self.branch)):
            raise UserError("gh did not show it", hint=f"see `gh auth status`, then {self.github.again}")
        if request.is_open:
            self.github.edit(request, _body(text, request.body))


def sections(lists: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """The lines of each list that has items, under its heading."""
    for heading, items in lists.items():
        yield from ("", f"## {heading}", "", *items) if items else ()


def _body(text: str, old: str = "") -> str:
    whole = text.strip() + "\n"

    def within(room: int) -> str:
        if len(encoded := whole.encode()) <= room:
            return whole
        return encoded[: max(0, room - len(_CUT.encode()))].rpartition(b"\n")[0].decode() + _CUT

    return framed(old, within)
