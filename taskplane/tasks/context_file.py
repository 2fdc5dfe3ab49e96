"""An area's CONTEXT.md: the text that `init` writes, and whether anyone has added to it."""

import re
from pathlib import Path

from taskplane.util.files import read_text

STARTER_CONTEXT = """\
# Context for the tasks in {path}

**Status:** Active
**Next Task ID:** {next_id}

Write here what someone who picks up any of these tasks should know first.

## Current State

## Key Files

## Technical Debt / Future Work
"""
_NO_CONTENT = re.compile(r"#.*|\W*(?:Status|Next Task ID|Last Updated)\W*:.*|\W*")


def has_background(file: Path) -> bool:
    """Whether the file says anything that is worth an agent's time."""
    lines = read_text(file, errors="replace").splitlines() if file.is_file() else []
    return any(
        not _NO_CONTENT.fullmatch(line) and line.strip() not in STARTER_CONTEXT.splitlines() for line in lines
    )
