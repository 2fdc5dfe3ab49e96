"""Keeping secrets out of the journal, the logs and the terminal."""

import mmap
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path

from dotenv.parser import parse_stream

from taskplane.util.text import printable

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|AUTH|_PAT|_PWD)(_|$)", re.I)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# Keys with a vendor's prefix. An agent may come across one in a file.
_VENDOR_KEYS = (
    # Not sk-learn-and-so-on, and not within a word. A colour code ends in `m`, but is no word.
    r"sk-(?:(?<!\wsk-)|(?<=[\[\d]msk-))(?![a-z]{1,15}(?:-[a-z]{1,15}){3,}(?![\w-]))[\w-]{32,}",
    r"gh[pousr]_\w{36,}",
    r"github_pat_\w{40,}",
    r"glpat-[\w-]{20,}",
    r"AIza[\w-]{35}",
    r"(?:AKIA|ASIA)(?:(?<!\w{5})|(?<=[\[\d]m....))[A-Z2-7]{16}(?<!EXAMPLE)\b",
    r"xox[abprs]-\d[\w-]{20,}",
    r"[rs]k_live_\w{24,}",
    r"npm_[A-Za-z0-9]{36}\b",
    r"pypi-AgE[\w-]{50,}",
    r"hf_[A-Za-z]{34}\b",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:(?:\s|\\n)+[A-Za-z0-9+/=]{40,})+",
)
_ENV_FILE = re.compile(r"\.env(rc|\..+)?|.+\.env|\.dev\.vars")
# In an env file, `AUTH_PROVIDER=keycloak` describes a secret but is not one.
_DESCRIPTIVE_NAME = re.compile(
    r"_(UR[IL]|HOST|DOMAIN|PATH|FILE|DIR|NAME|TYPE|PROVIDER|ISSUER|HEADER|PREFIX|MODE)$", re.I
)
# Unlike a path, a file or a header, these do not lead to a secret either.
_HARMLESS_VARIABLE = re.compile(
    r"^GIT_CONFIG_|_(UR[IL]|HOST|DOMAIN|DIR|HOME|CACHE|NAME|TYPE|PROVIDER|ISSUER|PREFIX|MODE)$", re.I
)
_SETTING_NAME = re.compile(r"(?!.*(PASS|SECRET|PWD)).*(?<!KEY)(?<!TOKEN)(?<!AUTH)(?<!_PAT)", re.I)
_PLAIN_VALUE = re.compile(r"\d{1,12}|[A-Za-z_:-]{1,12}")
_RANDOM_VALUE = re.compile(r"(?=.*\d.*\d.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{16})[\w+/=-]{20,200}", re.ASCII)
_MIN_SECRET_LENGTH = 8  # Anything shorter would turn up in ordinary text.
# Well-known development passwords are not secret, and instructions need these words.
_COMMON_PASSWORDS = re.compile("postgres(ql)?|password|changeme|rabbitmq|minioadmin|development|disabled")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s:@]*:[^/\s@]+@|(?<=://)[\w-]{20,}@")
# A setting of npm, Yarn, Bundler or git whose value is a credential, and not the name of a variable.
_CREDENTIAL_LINE = re.compile(
    r"^.*(auth_?(token|ident)?|password|token|extraheader|BUNDLE_\w+__(COM|IO))"
    r"\W?[ \t]*[=:](?![ \t\"']*\$).+$",
    re.IGNORECASE | re.MULTILINE,
)
_VENDOR_KEY = re.compile("|".join(_VENDOR_KEYS), re.ASCII)
_env_file_secrets: set[str] = set()


def redacted(text: str) -> str:
    """Remove secrets and terminal control codes from the output of an agent or a command."""
    return _secrets(frozenset(_env_file_secrets)).sub("[redacted]", printable(text))


def redacted_lines(lines: list[str]) -> list[str]:
    """Like `redacted`, for lines without control codes. A key of many lines leaves as many."""
    pattern = _secrets(frozenset(_env_file_secrets))
    text = pattern.sub(lambda found: "[redacted]" + "\n" * found[0].count("\n"), "\n".join(lines))
    return text.split("\n") if lines else []


def secrets_in(content: bytes) -> set[bytes]:
    """Return the secrets in `content`. A multi-line key gives only its last line, which grep can find."""
    return {found.splitlines()[-1] for found in _secrets_as_bytes().findall(content)}


@lru_cache(maxsize=1024)
def is_secret_variable(name: str, value: str) -> bool:
    """Whether the variable's name or value looks like a secret, or its name says that it leads to one."""
    is_harmless = _is_setting(name, value) or _HARMLESS_VARIABLE.search(name)
    is_named_so = _SECRET_NAME.search(name) and not is_harmless
    is_header = value.lower().startswith("authorization:")
    return bool(
        value and (is_named_so or is_header or _URL_CREDENTIALS.search(value) or _VENDOR_KEY.search(value))
    )


def without_url_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub("", text)


def without_credential_lines(text: str) -> str:
    """Return a settings file's text without its tokens and passwords."""
    return _CREDENTIAL_LINE.sub("", without_url_credentials(text))


def is_env_file(name: str) -> bool:
    return bool(_ENV_FILE.fullmatch(name))


def learn_secrets(files: Iterable[Path]) -> None:
    """Make this process also redact the secrets in any env files among `files`."""
    values = {value for file in files if is_env_file(file.name) for value in _secrets_of_file(file)}
    _env_file_secrets.update(values)


def masked(text: bytes) -> bytes:
    """Replace each secret with as many asterisks, so that offsets into the text stay valid."""
    return _secrets_as_bytes().sub(lambda found: b"*" * len(found[0]), text)


def mask_file(path: Path, start: int) -> None:
    """Overwrite the secrets from `start` on in place, as a server may still be appending to the file."""
    with path.open("r+b") as file:
        if os.fstat(file.fileno()).st_size > start:
            with mmap.mmap(file.fileno(), 0) as content:
                for begin, end in [found.span() for found in _secrets_as_bytes().finditer(content, start)]:
                    content[begin:end] = b"*" * (end - begin)


def _secrets_as_bytes() -> re.Pattern[bytes]:
    return re.compile(os.fsencode(_secrets(frozenset(_env_file_secrets)).pattern))


@lru_cache(maxsize=1)
def _secrets(learned: frozenset[str]) -> re.Pattern[str]:
    """Compile the pattern. The cache is keyed on `learned`, so no thread can leave a stale pattern in it."""
    values = {*_secret_values(os.environ), *learned}
    values = {value for value in values if len(value) >= _MIN_SECRET_LENGTH}
    longest_first = sorted(filterfalse(_COMMON_PASSWORDS.fullmatch, values), key=len, reverse=True)
    return re.compile("|".join([*map(re.escape, longest_first), *_VENDOR_KEYS]), re.ASCII)


def _secrets_of_file(file: Path) -> Iterator[str]:
    with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as text:
        for name, value, *_ in parse_stream(text):
            if name and value and not value.startswith("$"):  # `$NAME` refers to another variable.
                yield from _secret_values({"" if _DESCRIPTIVE_NAME.search(name) else name: value})
                if _RANDOM_VALUE.fullmatch(value):
                    yield value


def _secret_values(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        yield from _URL_PASSWORD.findall(value)
        names_a_file = value.startswith("/") and os.path.lexists(value)
        is_harmless = names_a_file or _is_setting(name, value) or name.startswith("GIT_CONFIG_KEY_")
        if _SECRET_NAME.search(name) and not is_harmless:
            yield from map(str.strip, value.splitlines())


def _is_setting(name: str, value: str) -> bool:
    """Whether this is a setting such as `TOKEN_TTL=86400000`, whose value any code may contain."""
    return bool(_SETTING_NAME.fullmatch(name) and _PLAIN_VALUE.fullmatch(value))
