"""Keeping secrets out of the journal, the logs and the terminal."""

import mmap
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from taskplane.text import printable

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|AUTH|_PAT|_PWD)(_|$)", re.I)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# Keys that their vendors mark, which an agent may come across in a file.
_MARKED = (r"sk-(?<!\wsk-)[\w-]{32,}", r"gh[pousr]_\w{36,}", r"github_pat_\w{40,}", r"AIza[\w-]{35}")
_SHORTEST = 8  # Anything shorter would turn up in ordinary text.
# Everybody's development passwords are no secrets, and are words that instructions need.
_STOCK = {
    "postgres",
    "postgresql",
    "password",
    "changeme",
    "rabbitmq",
    "minioadmin",
    "development",
    "disabled",
}


def redacted(text: str) -> str:
    """Text from an agent or a command, fit to store and to show."""
    return _secrets().sub("[redacted]", printable(text))


def masked(text: bytes) -> bytes:
    """Just as long, so that an offset in it stays true."""
    return _secret_bytes().sub(lambda found: b"*" * len(found[0]), text)


def mask_file(path: Path, start: int) -> None:
    """Overwrite the secrets from `start` on in place, as a server may still be appending to the file."""
    with path.open("r+b") as file:
        if os.fstat(file.fileno()).st_size > start:
            with mmap.mmap(file.fileno(), 0) as content:
                for begin, end in [found.span() for found in _secret_bytes().finditer(content, start)]:
                    content[begin:end] = b"*" * (end - begin)


def _secret_bytes() -> re.Pattern[bytes]:
    return re.compile(os.fsencode(_secrets().pattern))


@cache
def _secrets() -> re.Pattern[str]:
    values = sorted(
        {value for value in _secret_values() if len(value) >= _SHORTEST} - _STOCK, key=len, reverse=True
    )
    return re.compile("|".join([*map(re.escape, values), *_MARKED]), re.ASCII)


def _secret_values() -> Iterator[str]:
    for name, value in os.environ.items():
        yield from _URL_PASSWORD.findall(value)
        names_a_file = value.startswith("/") and os.path.lexists(value)
        if _SECRET_NAME.search(name) and not name.startswith("GIT_CONFIG_KEY_") and not names_a_file:
            yield from map(str.strip, value.splitlines())
