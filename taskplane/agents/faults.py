"""What an error from a model's provider means. Adapters ask this of error events alone."""

import re

from taskplane.batch.usage import Fault

# In order: an account without credit gets a 429, and an overflow or a wrong model a 400.
_WORDS: dict[Fault, str] = {
    "overflow": r"prompt is too long|context.(length|window)|input token count .*exceeds",
    "login": r"insufficient.quota|credit balance|invalid.api.key|api key not valid|not logged in",
    "model": r"model.not.found|unknown model|model .*(not found|does not exist|not supported)",
}
_STATUSES: dict[int, Fault] = {401: "login", 402: "login", 403: "login", 404: "model"}
_STATUSES |= {429: "rate_limit", 503: "rate_limit", 529: "rate_limit"}


def classify(status: int | None, message: str) -> Fault:
    """`status` is that of the HTTP response, where the CLI gives it."""
    by_words = (fault for fault, words in _WORDS.items() if re.search(words, message, re.IGNORECASE))
    return next(by_words, None) or _STATUSES.get(status or 0, "other")
