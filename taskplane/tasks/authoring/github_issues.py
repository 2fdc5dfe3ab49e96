"""GitHub issues: how a task names them, and how a stranger's words are kept from acting."""

import re
from collections.abc import Iterable

from taskplane.tasks.parse.markdown import BULLET

_REPO, _NUMBER = r"[\w.-]+/[\w.-]+", r"0*(?P<number>[1-9][0-9]{0,9})"
_ISSUE = re.compile(
    rf"(?:https?://(?P<host>[\w.:-]+)/(?P<path>{_REPO})/issues/|(?P<repo>{_REPO})?#|GH-|(?P<bare>)){_NUMBER}"
    # A number alone may begin a sentence, a date or a version.
    r"(?(bare)(?=\.?\s*$|\s*[;&(]|,(?![0-9]{3}\b)|\s+(?:[-–—] |and |#|[0-9]+\b)|\s*\n)|(?![\w-]|\.[0-9]))"
    r"(?(host)(?:[/?#][^\s,;>]*)?)",
    re.I | re.A,
)
_KEYWORD = r"\b(?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?)\b"
_BETWEEN = re.compile(rf"(?:\n[ \t]*{BULLET} |[\s,;&<>\[\]\"']|\band\b|\([^()\n]*\)|{_KEYWORD}:?)*", re.I)
_LINK = re.compile(r"\[([^\[\]]*)\]\(([^()]*)\)")
_CLOSING = re.compile(rf"({_KEYWORD}[\s:]*)(?=(?:{_REPO})?#[0-9]|GH-[0-9]|https?://)", re.I)
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=[A-Za-z0-9])")


def issue_named(word: str) -> str | None:
    """`#12`, `owner/repo#12` or, on a host other than GitHub's own, a URL."""
    return _spelled(match) if (match := _ISSUE.fullmatch(word.strip())) else None


def read_issues(value: str) -> list[str]:
    """Those with which an `Issue:` line begins. One that the remark after them mentions is not closed."""
    value = _LINK.sub(lambda link: link[2] if issue_named(link[2]) else link[1], value[:5000])
    value, found, position = re.sub(r"`|(?<=\S)\*+|\*+(?=\S)", "", value), [], 0
    while (gap := _BETWEEN.match(value, position)) and (match := _ISSUE.match(value, gap.end())):
        found.append(_spelled(match))
        position = match.end()
    return found


def closing(issues: Iterable[str]) -> str:
    """The paragraph by which a pull request closes them. Each needs a keyword of its own."""
    lines = "".join(f"Closes {issue}\n" for issue in dict.fromkeys(issues))
    return lines and f"{lines}\n"


def harmless(title: str) -> str:
    """For a title or a commit, where no code span keeps GitHub from closing an issue or calling someone."""
    title = _CLOSING.sub(lambda found: f"{found[1].rstrip()} issue ", title)
    return _MENTION.sub("\N{FULLWIDTH COMMERCIAL AT}", title)


def _spelled(match: re.Match[str]) -> str:
    host, number = (match["host"] or "").lower(), match["number"]
    if host.removeprefix("www.") in ("", "github.com"):
        return f"{match['path'] or match['repo'] or ''}#{number}"
    return f"https://{host}/{match['path']}/issues/{number}"
