"""Finding the tests in a file that were removed, skipped or changed, by its lines and without a parser."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from taskplane.core.models.reviews import ChangeKind

_NAMED_TEST = re.compile(
    r"""(?:async )?def (test\w*)|func (Test\w+)|(?:x?it|x?test|@test)(?:\.\w+)*[( ]\s*["'`](.+?)["'`]"""
)
_ANNOTATION = ("@", "#[")
_TEST_ANNOTATION = re.compile(r"^(#\[(\w+::)?\w*test\b|@\w*Test\b)", re.MULTILINE)
_FUNCTION = re.compile(r"(\w+)\s*[(<]")
_SKIP = re.compile(
    r"\b(skip|skipif|skipIf|skipUnless|skipTest|importorskip|xfail|expectedFailure|Skipf?|SkipNow|xit|xtest"
    r"|xdescribe|collect_ignore)\b|\.(todo|failing)\b|#\[ignore|@(Disabled|Ignore)\b"
)
_FOCUS = re.compile(r"^\s*((it|test|describe|context|suite)\.only\b|f(it|describe)\([\"'`])", re.MULTILINE)
_IMPORT = re.compile(r"(import|from|use) |.*\brequire\(")


@dataclass
class _Suite:
    tests: dict[str, list[str]] = field(default_factory=dict)  # The lines of each test, by its name.
    outside: list[str] = field(default_factory=list)


def has_focused_test(text: str) -> bool:
    """Whether the text has a focused test, which makes runners such as mocha skip all others."""
    return bool(_FOCUS.search(text))


def changed_tests(before: str, after: str, others: Iterable[str] = ()) -> Iterator[tuple[str, ChangeKind]]:
    """Yield the name of each changed test, and the kind of change. "" means the lines outside any test.

    Additions are left out, and so is a test that has moved, unchanged, to one of the files `others`.
    """
    old, new = _split_tests(before), _split_tests(after)
    gone = old.tests.keys() - new.tests.keys()
    elsewhere = [_split_tests(text).tests for text in others] if gone else []
    for name, lines in old.tests.items():
        if name in gone:
            if all(tests.get(name) != lines for tests in elsewhere):
                yield name, "removed"
        elif lines != new.tests[name]:
            yield name, "skipped" if _count_skips(new.tests[name]) > _count_skips(lines) else "changed"
    if not after.strip():
        if not old.tests:
            yield "", "removed"
    elif _count_skips(new.outside) > _count_skips(old.outside) or (
        has_focused_test(after) and not has_focused_test(before)
    ):
        yield "", "skipped"
    elif Counter(old.outside) - Counter(new.outside):
        yield "", "changed"


def _count_skips(lines: list[str]) -> int:
    return sum(len(_SKIP.findall(line)) for line in lines)


def _split_tests(text: str) -> _Suite:
    """Split a file into tests. A test is its annotations, its first line and the lines indented below."""
    suite, annotations = _Suite(), list[str]()
    lines, depth = suite.outside, -1  # The current block's list of lines, and its indentation.
    for raw in text.splitlines():
        if not (line := raw.strip()):
            continue
        indent = len(raw) - len(raw.lstrip())
        if lines is not suite.outside and (indent > depth or (indent == depth and line[0] in ")]}")):
            lines.append(line)
        elif name := _test_name(line, annotations):
            # Tests with the same name count as one.
            suite.tests[name] = lines = [*suite.tests.get(name, ()), *annotations, line]
            annotations, depth = [], indent
        elif line.startswith(_ANNOTATION):
            annotations.append(line)
            lines, depth = annotations, indent
        else:
            suite.outside += annotations if _IMPORT.match(line) else [*annotations, line]
            annotations, lines = [], suite.outside
    return suite


def _test_name(line: str, annotations: list[str]) -> str | None:
    if named := _NAMED_TEST.match(line):
        return next(filter(None, named.groups()))
    if line.startswith(_ANNOTATION) or not _TEST_ANNOTATION.search("\n".join(annotations)):
        return None
    return found[1] if (found := _FUNCTION.search(line)) else None
