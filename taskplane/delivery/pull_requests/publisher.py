"""Pushing a branch and creating or updating its pull request, for a batch, a task or a project's child."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from taskplane.delivery.branch_extractor import BranchExtractor
from taskplane.delivery.github.client import GitHub, PullRequest
from taskplane.tasks.authoring.github_issues import disarm_github_keywords
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.errors import UserError
from taskplane.util.text import shortened

_MAX_TITLE_LENGTH = 250
_MAX_BODY_BYTES = 65_536  # GitHub's limit is in characters. Counting bytes errs on the safe side.
_BEGIN, _END = "<!-- taskplane report -->", "<!-- end of taskplane report -->"
_ELLIPSIS = "\n\n…\n"

BodyWriter = Callable[[str], str]  # Makes a pull request's body from its current one, which may be empty.


@dataclass(frozen=True)
class PullRequestPublisher:
    github: GitHub
    branch: str
    is_draft: bool = True
    warn: Callable[[str], None] | None = None  # If it is set, a failed update is a warning, not an error.

    @cached_property
    def existing(self) -> PullRequest | None:
        """The branch's pull request as it was before `publish`."""
        return self.github.find(self.branch)

    def publish(
        self,
        base: str,
        title: str,
        body: BodyWriter,
        *,
        commit: str | None = None,
        replaces: str | None = None,
        may_retarget: bool = False,
        replaceable_titles: Container[str] = (),
    ) -> str:
        """Push the branch, create its pull request or update the open one, and return the URL."""
        # A draft's base can change between runs, and GitHub only refuses a duplicate with the same base.
        request = self.existing if self.is_draft else None
        self.github.push(self.branch, commit, replaces)
        if not (request and request.is_open):
            new_body = body("")
            try:
                return self.github.open(self.branch, base, title, new_body, draft=self.is_draft)
            except UserError:
                if not ((request := self.existing) and request.is_open):
                    raise
        new_title, new_body = title if request.title in replaceable_titles else None, body(request.body)
        try:
            self.github.edit(request, new_body, title=new_title, base=base if may_retarget else None)
        except UserError as error:
            if not self.warn:
                raise
            self.warn(f"The pull request's text is out of date, as {error}")
        return request.url

    def update_body(self, body: BodyWriter) -> None:
        """Rewrite the body of the published pull request, unless it has been closed or merged."""
        if not (request := self.github.find(self.branch)):
            hint = f"see `gh auth status`, then {self.github.retry_hint}"
            raise UserError("gh did not show it", hint=hint)
        if request.is_open:
            self.github.edit(request, body(request.body))


def fetch_own_branch(github: GitHub, extractor: BranchExtractor, advice: str) -> str | None:
    """Return the remote's tip of an extracted branch. Raise with `advice` if someone else made the branch."""
    if (tip := github.fetch(extractor.branch)) and not extractor.has_made(tip):
        raise UserError(
            f"{github.remote} has a branch {extractor.branch}, and this run did not make it",
            hint=f"{advice}, and {github.retry_hint}",
        )
    return tip


def as_title(text: str) -> str:
    return shortened(disarm_github_keywords(one_line(text)), _MAX_TITLE_LENGTH)


def replace_report(old_body: str, write: Callable[[int], str]) -> str:
    """Put `write(max_bytes)` between Taskplane's markers, and keep what people have written around them."""
    before, _, rest = old_body.partition(_BEGIN)
    before, after = before.rstrip(), rest.rpartition(_END)[2] if _END in rest else ""
    before, after = (f"{before}\n\n" if before else "") + f"{_BEGIN}\n\n", f"\n{_END}{after}"
    return before + write(_MAX_BODY_BYTES - len(f"{before}{after}".encode())) + after


def draft_body(intro: str, sections: Mapping[str, Sequence[str]]) -> BodyWriter:
    """Write `intro` and each non-empty section under its heading, cut at a line end to fit GitHub's limit."""
    parts = ["\n".join([f"## {heading}", "", *lines]) for heading, lines in sections.items() if lines]
    text = "\n\n".join([intro, *parts]).strip() + "\n"

    def truncate(max_bytes: int) -> str:
        if len(encoded := text.encode()) <= max_bytes:
            return text
        start = encoded[: max(0, max_bytes - len(_ELLIPSIS.encode()))]
        return start.rpartition(b"\n")[0].decode() + _ELLIPSIS

    return lambda old_body: replace_report(old_body, truncate)
