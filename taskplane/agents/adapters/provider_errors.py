"""What an error from a model's provider means. Adapters ask this of error events alone."""

import re

from taskplane.agents.events import Failure
from taskplane.core.models.usage import CallFault
from taskplane.util.clock import now

# In order: an account without credit gets a 429, and an overflow or a wrong model a 400.
_WORDS: dict[CallFault, str] = {
    "overflow": r"prompt is too long|context.(length|window)|input token count .*exceeds",
    "login": r"insufficient.quota|credit balance|invalid.api.key|api key not valid|not logged in",
    "model": r"model.not.found|unknown model|model .*(not found|does not exist|not supported)",
}
_STATUSES: dict[int, CallFault] = {401: "login", 402: "login", 403: "login", 404: "model"}
_STATUSES |= {429: "rate_limit", 503: "rate_limit", 529: "rate_limit"}
_STATUSES_BY_WORDS = {
    402: r"exceeded your current quota.*openai",  # Google says the same of a rate limit.
    404: r"models/\S+ is not found|requested entity was not found",
    429: r"rate.?limit|too many requests|usage.limit|usage exceeded|quota|resource.*exhausted|overloaded",
    401: r"unauthori[sz]ed|authentication|(invalid|incorrect) (x-)?api.key|api key is (missing|not valid)",
}
# What Node, Bun, Rust and the providers' SDKs say of a request that got no answer, or only part of one.
_NO_NETWORK = (
    r"\bE(CONN(REFUSED|RESET|ABORTED)|NOTFOUND|AI_AGAIN|TIMEDOUT|(NET|HOST)(UNREACH|DOWN))\b|UND_ERR_"
    r"|(unable to|cannot|can't|could not|failed to) (connect|reach)|fetch failed|error sending request"
    r"|connection ?(error|refused|reset|closed|lost|failed|timed out)|socket (hang up|connection was closed)"
    r"|network (error|is unreachable|is down)|waiting for network|dns error|getaddrinfo"
    r"|stream closed before|error decoding response body|idle timeout|request timed out|^terminated$"
)
_USAGE_LIMIT = r"usage.limit|hit your \w* ?limit"
_LONGEST_THROTTLE_MS = 120_000  # A limit on requests or tokens a minute lifts within this.
_WAIT = re.compile(r"(?:retry in|try again in|reset after|retryDelay)\W+((?:\d+(?:\.\d+)?(?:ms|[hms]))+)\b")
_MILLISECONDS = {"h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}


def classify(status: int | None, message: str) -> CallFault:
    """`status` is that of the HTTP response, where the CLI gives it."""
    by_words = (fault for fault, words in _WORDS.items() if re.search(words, message, re.IGNORECASE))
    fault = next(by_words, None) or _STATUSES.get(status or 0)
    return fault or ("network" if _is_offline(status, message) else "other")


def _is_offline(status: int | None, message: str) -> bool:
    """Not if the provider has refused the request, or if it is a tool's server that cannot be reached."""
    is_otherwise = 400 <= (status or 0) < 500 or re.search(r"\bMCP\b", message, re.I)
    return not is_otherwise and bool(re.search(_NO_NETWORK, message, re.I))


def classify_words(message: str) -> CallFault:
    """For a provider's error that has lost its HTTP status on the way."""
    statuses = (status for status, words in _STATUSES_BY_WORDS.items() if re.search(words, message, re.I))
    return classify(next(statuses, None), message)


def failure(message: str, fault: CallFault) -> Failure:
    """With the time at which a rate limit lifts, if the message gives one, as in `try again in 1m30s`."""
    if fault != "rate_limit" or not (wait := _WAIT.search(message)):
        return Failure(message, fault)
    parts = (float(amount) * _MILLISECONDS[unit] for amount, unit in re.findall(r"([\d.]+)([a-z]+)", wait[1]))
    return Failure(message, fault, now() + round(sum(parts)))


def is_usage_limit(limit: Failure) -> bool:
    """An allowance is used up, as against a moment's throttling."""
    is_long = (limit.reset_at or 0) - now() > _LONGEST_THROTTLE_MS
    return is_long or bool(re.search(_USAGE_LIMIT, limit.message, re.IGNORECASE))
