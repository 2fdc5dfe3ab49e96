"""Classifies the errors of model providers. Adapters pass only error events here, never other output."""

import re

from taskplane.agents.events import AgentFailure
from taskplane.core.models.usage import CallErrorKind
from taskplane.util.clock import now

# These come before the status: an account without credit gets a 429, and an overflow or a bad model a 400.
_KIND_PATTERNS: dict[CallErrorKind, str] = {
    "overflow": r"prompt is too long|context.(length|window)|input token count .*exceeds",
    "login": r"insufficient.quota|credit balance|invalid.api.key|api key not valid|not logged in"
    r"|out of credits|spend cap|specified (workspace )?API usage limits|usage_not_included"
    r"|to use Codex with your ChatGPT plan",
    "model": r"model.not.found|unknown model|model .*(not found|does not exist|not supported)",
}
_KIND_BY_STATUS: dict[int, CallErrorKind] = {401: "login", 402: "login", 403: "login", 404: "model"}
_KIND_BY_STATUS |= {429: "rate_limit", 503: "rate_limit", 529: "rate_limit"}
_STATUS_PATTERNS = {
    402: r"exceeded your current quota.*openai",  # Google says the same of a rate limit.
    404: r"models/\S+ is not found|requested entity was not found",
    429: r"rate.?limit|too many requests|usage.limit|usage exceeded|quota|resource.*exhausted|overloaded",
    500: r"internal error (encountered|has occurred)|internal server error|server had an error"
    r"|bad gateway|gateway time",
    401: r"unauthori[sz]ed|authentication|(invalid|incorrect) (x-)?api.key|api key is (missing|not valid)",
}
# Node, Bun, Rust and the providers' SDKs use these phrases for a request with a missing or partial response.
_NO_NETWORK = (
    r"\bE(CONN(REFUSED|RESET|ABORTED)|NOTFOUND|AI_AGAIN|TIMEDOUT|(NET|HOST)(UNREACH|DOWN))\b|UND_ERR_"
    r"|(unable to|cannot|can't|could not|failed to) (connect|reach)|fetch failed|error sending request"
    r"|connection ?(error|refused|reset|closed|lost|failed|timed out)|socket (hang up|connection was closed)"
    r"|network (error|is unreachable|is down)|waiting for network|dns error|getaddrinfo"
    r"|workspace routing discovery failed"
    r"|stream closed before|error decoding response body|idle timeout|request timed out|^terminated$"
)
_OVERLOAD_RETRIES = 3  # Claude Code takes its fallback model after this many.
_USAGE_LIMIT = r"usage.limit|hit your \w* ?limit"
_LONGEST_THROTTLE_MS = 120_000  # A limit on requests or tokens a minute lifts within this.
_DELAY = re.compile(r"(?:retry in|try again in|reset after|retryDelay)\W+((?:\d+(?:\.\d+)?(?:ms|[hms]))+)\b")
_MILLISECONDS = {"h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}


def classify_error(status: int | None, message: str) -> CallErrorKind:
    """Return the kind of an error. `status` is the HTTP status, if the CLI reports one."""
    matching = (kind for kind, pattern in _KIND_PATTERNS.items() if re.search(pattern, message, re.I))
    kind = next(matching, None) or _KIND_BY_STATUS.get(status or 0)
    if not kind and _is_offline(status, message):
        return "network"
    return kind or ("outage" if 500 <= (status or 0) < 600 else "other")


def _is_offline(status: int | None, message: str) -> bool:
    """Return whether the provider is unreachable. A 4xx reply or an unreachable MCP server does not count."""
    has_other_cause = 400 <= (status or 0) < 500 or re.search(r"\bMCP\b", message, re.I)
    return not has_other_cause and bool(re.search(_NO_NETWORK, message, re.I))


def classify_message(message: str) -> CallErrorKind:
    """Return the kind of a provider's error whose HTTP status the CLI does not report."""
    statuses = (status for status, pattern in _STATUS_PATTERNS.items() if re.search(pattern, message, re.I))
    return classify_error(next(statuses, None), message)


def failure_event(message: str, kind: CallErrorKind) -> AgentFailure:
    """Build a failure event. A rate limit gets its reset time from a hint such as `try again in 1m30s`."""
    if kind != "rate_limit" or not (delay := _DELAY.search(message)):
        return AgentFailure(message, kind)
    parts = re.findall(r"([\d.]+)([a-z]+)", delay[1])
    milliseconds = sum(float(amount) * _MILLISECONDS[unit] for amount, unit in parts)
    return AgentFailure(message, kind, now() + round(milliseconds))


class OverloadRetries:
    """Lets a CLI retry an overloaded provider a few times, and switch to its fallback model if it has one."""

    def __init__(self) -> None:
        self._in_a_row = 0

    def allows(self, status: int | None, message: str) -> bool:
        if (status or 0) < 500 and not re.search("overloaded", message, re.IGNORECASE):
            return False
        self._in_a_row += 1
        return self._in_a_row <= _OVERLOAD_RETRIES

    def reset(self) -> None:
        self._in_a_row = 0


def is_usage_limit(limit: AgentFailure) -> bool:
    """Return whether a rate limit means that an allowance is used up, and is not brief throttling."""
    is_long = (limit.reset_at or 0) - now() > _LONGEST_THROTTLE_MS
    return is_long or bool(re.search(_USAGE_LIMIT, limit.message, re.IGNORECASE))
