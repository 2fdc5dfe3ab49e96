"""Matching paths against patterns in the style of `.gitignore`."""

from collections.abc import Callable, Iterable

from pathspec import GitIgnoreSpec


def path_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    # With Python's own `re`, a pattern with many stars takes exponential time.
    spec = GitIgnoreSpec.from_lines(map(_valid_utf8, patterns), backend="re2")
    return lambda path: spec.match_file(_valid_utf8(path))


def _valid_utf8(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
