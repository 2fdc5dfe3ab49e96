"""References to GitHub issues: parsing them, closing them, and disarming them in untrusted text."""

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
_SEPARATOR = re.compile(rf"(?:\n[ \t]*{BULLET} |[\s,;&<>\[\]\"']|\band\b|\([^()\n]*\)|{_KEYWORD}:?)*", re.I)
_LINK = re.compile(r"\[([^\[\]]*)\]\(([^()]*)\)")
_CLOSING = re.compile(rf"({_KEYWORD}[\s:]*)(?=(?:{_REPO})?#[0-9]|GH-[0-9]|https?://)", re.I)
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=[A-Za-z0-9])")


def parse_issue_reference(word: str) -> str | None:
    """Normalize an issue reference to `#12`, `owner/repo#12` or, for a host other than github.com, a URL."""
    return _format_issue(match) if (match := _ISSUE.fullmatch(word.strip())) else None


def read_issues(value: str) -> list[str]:
    """Return the issues at the start of an `Issue:` line. Issues in a remark after them are ignored."""
    value = _LINK.sub(lambda link: link[2] if parse_issue_reference(link[2]) else link[1], value[:5000])
    value = re.sub(r"`|(?<=\S)\*+|\*+(?=\S)", "", value)
    found, position = [], 0
    while (gap := _SEPARATOR.match(value, position)) and (match := _ISSUE.match(value, gap.end())):
        found.append(_format_issue(match))
        position = match.end()
    return found


def closes_paragraph(issues: Iterable[str]) -> str:
    """Return the pull request paragraph that closes the issues. GitHub needs a keyword before each one."""
    lines = "".join(f"Closes {issue}\n" for issue in dict.fromkeys(issues))
    return f"{lines}\n" if lines else ""


def disarm_github_keywords(title: str) -> str:
    """Rewrite a title or commit message so that GitHub neither closes an issue nor notifies anyone."""
    return _MENTION.sub("\N{FULLWIDTH COMMERCIAL AT}", disarm_closing_keywords(title))


def disarm_closing_keywords(text: str) -> str:
    return _CLOSING.sub(lambda found: f"{found[1].rstrip()} issue ", text)


def _format_issue(match: re.Match[str]) -> str:
    host, number = (match["host"] or "").lower(), match["number"]
    if host.removeprefix("www.") in ("", "github.com"):
        return f"{match['path'] or match['repo'] or ''}#{number}"
    return f"https://{host}/{match['path']}/issues/{number}"
