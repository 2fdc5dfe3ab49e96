"""Each `console` block of the manual runs, and prints what the page shows.

A comment such as `<!-- example: with_tasks -->` starts an example from that state of the shop. In a block,
`…` stands for any text. The order of the lines is not compared, since tasks run concurrently.
"""

import re
import shlex
from pathlib import Path

import pytest
from docs.shop import Shop

pytestmark = pytest.mark.quick

DOCS = Path(__file__).parents[2] / "docs"
_BLOCK = re.compile(r"```console\n(.*?)```", re.DOTALL)
_VARIES = re.compile(r"\d{8}T\d{6}|\d\d:\d\d:\d\d|\b[0-9a-f]{12}\b")


def examples():
    for page in sorted(DOCS.glob("**/*.md")):
        before, *parts = re.split(r"<!-- example: (\w+) -->", page.read_text())
        assert not _BLOCK.search(before), f"{page.name} has a block with no starting state"
        for state, text in zip(parts[::2], parts[1::2], strict=True):
            yield pytest.param(state, "".join(_BLOCK.findall(text)), id=f"{page.stem}-{state}")


def missing_lines(shown, printed):
    def is_printed(line):
        pattern = ".*".join(map(re.escape, _VARIES.sub("#", line).split("…")))
        return re.search(f"^{pattern} *$", _VARIES.sub("#", printed), re.MULTILINE)

    return [line for line in shown if line and not is_printed(line)]


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path.resolve())
    yield shop
    shop.close()


@pytest.mark.parametrize(("state", "session"), examples())
def test_an_example_prints_what_it_shows(shop, state, session):
    getattr(shop, state)()
    for command, *shown in map(str.splitlines, re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]):
        program, *arguments = shlex.split(command)
        done = shop.exec(*(shop.command if program == "taskplane" else [program]), *arguments)
        printed = done.stdout + done.stderr

        assert not missing_lines(shown, printed), f"$ {command}\n{printed}"
        assert shown or done.returncode == 0, f"$ {command}\n{printed}"


def test_an_outdated_line_is_noticed():
    shown = ["08:00:00 TP-1 landed", "Batch …: done", "TP-2 landed"]

    assert missing_lines(shown, "09:12:13 TP-1 landed\nBatch 7: done\nTP-2 failed\n") == ["TP-2 landed"]
