"""Reading a pull request's unresolved review comments and failed CI jobs, through gh."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, urlsplit

from pydantic import AliasPath, Field, ValidationError

from taskplane.delivery.github.client import gh
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.redaction import redacted

RETRY = "run `taskplane orch-revise --from-pr` again"
_QUERY = """query($url: URI!, $after: String) { resource(url: $url) { ... on PullRequest {
  headRefOid
  repository { nameWithOwner }
  latestReviews(first: 100) { nodes { state url body author { login } } }
  reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes {
      isResolved path diffSide originalLine
      comments(first: 100) { nodes { url body author { login } originalCommit { oid } } }
    }
  }
} } }"""
_FAILED = ("FAILURE", "ERROR", "TIMED_OUT")
_JOB_URL = re.compile(r"/actions/runs/\d+/job/(\d+)")
# gh puts the job, the step and the time before each line.
_LOG_PREFIX = re.compile(r"^[^\t\n]*\t[^\t\n]*\t\ufeff?(?:\d{4}-\S+Z ?)?", re.MULTILINE)
_Reply = TypeVar("_Reply", bound=Model)


class _Comment(Model):
    url: str
    body: str
    state: str = ""  # Only a review has one.
    login: str = Field("", validation_alias=AliasPath("author", "login"))
    commit: str = Field("", validation_alias=AliasPath("originalCommit", "oid"))


class _Thread(Model):
    is_resolved: bool
    path: str
    diff_side: str
    original_line: int | None
    comments: tuple[_Comment, ...] = Field(validation_alias=AliasPath("comments", "nodes"))


class _Page(Model):
    head_ref_oid: str
    slug: str = Field(validation_alias=AliasPath("repository", "nameWithOwner"))
    reviews: tuple[_Comment, ...] = Field(validation_alias=AliasPath("latestReviews", "nodes"))
    threads: tuple[_Thread, ...] = Field(validation_alias=AliasPath("reviewThreads", "nodes"))
    has_more: bool = Field(validation_alias=AliasPath("reviewThreads", "pageInfo", "hasNextPage"))
    cursor: str | None = Field(validation_alias=AliasPath("reviewThreads", "pageInfo", "endCursor"))


class _PageReply(Model):
    page: _Page = Field(validation_alias=AliasPath("data", "resource"))


class _Check(Model):
    """A check run, or a commit status from another CI service, which has the second name of each field."""

    name: str = ""
    context: str = ""
    conclusion: str | None = None
    state: str = ""
    details_url: str | None = None
    target_url: str | None = None


class _ChecksReply(Model):
    status_check_rollup: tuple[_Check, ...] | None


@dataclass(frozen=True)
class Feedback:
    """A review thread, a review that requests changes, or a failed CI job."""

    subject: str  # Who or what says it, and where.
    text: str
    sources: tuple[str, ...]  # The URLs of its comments, or of its job.
    commit: str  # The pull request's commit that it is about.
    path: str | None = None
    line: int | None = None  # In that commit.
    is_old_line: bool = False  # Then `line` is one of the base, which the pull request removes.
    is_log: bool = False


class FeedbackReader:
    def __init__(self, folder: Path, url: str) -> None:
        self._folder, self._url, self._host = folder, url, urlsplit(url).netloc
        self._has_write_access = cache(self._ask_for_write_access)
        self.left_out: list[str] = []  # Sentences about what was not taken.

    def read(self) -> Iterator[Feedback]:
        pages = [self._page()]
        while pages[-1].has_more:
            pages.append(self._page(pages[-1].cursor))
        first = pages[0]
        for thread in (thread for page in pages for thread in page.threads if not thread.is_resolved):
            if comments := [each for each in thread.comments if self._is_trusted(first.slug, each)]:
                path, line, is_old_line = thread.path, thread.original_line, thread.diff_side == "LEFT"
                place = f"{path}:{line}" if line else path
                text = "\n".join(f"{comment.login}: {comment.body}" for comment in comments)
                urls, commit = tuple(comment.url for comment in comments), thread.comments[0].commit
                yield Feedback(f"A comment on {place}", text, urls, commit, path, line, is_old_line)
        for review in first.reviews:
            if review.state == "CHANGES_REQUESTED" and review.body and self._is_trusted(first.slug, review):
                yield Feedback(
                    "A review", f"{review.login}: {review.body}", (review.url,), first.head_ref_oid
                )
        yield from self._failed_jobs(first)

    def _page(self, after: str | None = None) -> _Page:
        fields = {"query": _QUERY, "url": self._url, "after": after}
        options = [f"--raw-field={name}={value}" for name, value in fields.items() if value]
        return self._json(_PageReply, "api", "graphql", "--hostname", self._host, *options).page

    def _failed_jobs(self, page: _Page) -> Iterator[Feedback]:
        checks = self._json(_ChecksReply, "pr", "view", self._url, "--json", "statusCheckRollup")
        for check in checks.status_check_rollup or ():
            name, url = check.name or check.context, check.details_url or check.target_url or ""
            if (check.conclusion or check.state) not in _FAILED:
                continue
            if (job := _JOB_URL.search(url)) and (log := self._log(page.slug, job[1])):
                yield Feedback(
                    f"The log of the failed CI job {name}", log, (url,), page.head_ref_oid, is_log=True
                )
            else:
                self.left_out.append(f"The check {name} has failed, and gh has no log of it: {url}")

    def _log(self, slug: str, job: str) -> str:
        arguments = ["run", "view", "--job", job, "--log-failed", "--repo", f"{self._host}/{slug}"]
        return _LOG_PREFIX.sub("", gh(self._folder, arguments, RETRY).stdout).strip()

    def _is_trusted(self, slug: str, comment: _Comment) -> bool:
        if comment.login and self._has_write_access(slug, comment.login):
            return True
        who = comment.login or "a deleted account"
        self.left_out.append(f"GitHub shows no write access for {who}, so this is left out: {comment.url}")
        return False

    def _ask_for_write_access(self, slug: str, login: str) -> bool:
        """A comment's `authorAssociation` will not do: a member or a collaborator may only read."""
        endpoint = f"repos/{slug}/collaborators/{quote(login, safe='')}/permission"
        done = gh(self._folder, ["api", endpoint, "--hostname", self._host, "--jq", ".permission"], RETRY)
        if done.returncode and not re.search(r"HTTP 40[34]", done.stderr):
            raise _gh_error(done.stderr)
        return done.stdout.strip() in ("admin", "write")

    def _json(self, model: type[_Reply], *arguments: str) -> _Reply:
        done = gh(self._folder, list(arguments), RETRY)
        try:
            return model.model_validate_json(done.stdout)
        except ValidationError:
            raise _gh_error(done.stderr or f"its reply about {self._url} cannot be read") from None


def _gh_error(message: str) -> UserError:
    return UserError(redacted(f"gh failed: {message.strip()}"), hint=f"fix that, then {RETRY}", exit_code=1)
