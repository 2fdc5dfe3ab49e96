"""Talking about a batch with an agent."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from taskplane.agents.interactive import ask_agent, open_session
from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_json
from taskplane.cli.mcp.briefing import briefed, session_folder
from taskplane.util.errors import UserError


def mcp(
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Offer no tool that changes anything.")
    ] = False,
    _directory: Directory = None,
) -> None:
    """Serve the supervisor's tools to an MCP client, on stdin and stdout."""
    from taskplane.cli.mcp.server import serve  # noqa: PLC0415

    serve(read_only=read_only)


def supervisor(
    question: Annotated[
        list[str] | None, typer.Argument(metavar="[QUESTION]", help="Answer this, change nothing, and exit.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="The agent to talk to, in place of the configured one.")
    ] = None,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Talk about the batch with an agent that can look into it and act on it."""

    workspace, asked = current_workspace(), " ".join(question or ()).strip()
    if not asked:
        if as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise UserError(
                f"without a question, this needs a terminal{' and no --json' if as_json else ''}",
                hint='ask one, as in `taskplane supervisor "How is it going?"`',
            )
        open_session(briefed(workspace, agent, session_folder(workspace)))
    with tempfile.TemporaryDirectory(prefix="taskplane-") as scratch:
        request = briefed(workspace, agent, Path(scratch), asked)
        answer = ask_agent(request)
    if as_json:
        say_json({"agent": request.choice.name, "question": asked, "answer": answer})
    else:
        say(answer)
