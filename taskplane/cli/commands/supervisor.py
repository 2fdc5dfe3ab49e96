"""`taskplane supervisor` and `taskplane mcp`, which let an agent inspect a batch and act on it."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskplane.agents.interactive import ask_agent, open_session
from taskplane.cli.context import current_workspace, is_interactive, say_result
from taskplane.cli.options import AsJson, flag
from taskplane.util.errors import UserError


def mcp(
    read_only: Annotated[bool, flag("--read-only", "Offer no tool that changes anything.")] = False,
) -> None:
    """Run an MCP server on stdin and stdout."""
    from taskplane.cli.mcp.server import serve  # noqa: PLC0415 - mcp is slow to import.

    serve(read_only=read_only)


def supervisor(
    question: Annotated[
        list[str] | None,
        Argument(metavar="[QUESTION]", help="A question to answer, without changing anything."),
    ] = None,
    agent: Annotated[
        str | None, Option(metavar="NAME", help="The agent to talk to, instead of the configured one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Talk to an agent that can inspect and control the batch."""
    from taskplane.cli.mcp import conversation  # noqa: PLC0415 - mcp is slow to import.

    workspace, asked = current_workspace(), " ".join(question or ()).strip()
    if not asked:
        if as_json or not is_interactive():
            raise UserError(
                f"without a question, this needs a terminal{' and no --json' if as_json else ''}",
                hint='ask one, as in `taskplane supervisor "How is it going?"`',
            )
        open_session(conversation.build_request(workspace, agent, conversation.session_folder(workspace)))
    with tempfile.TemporaryDirectory(prefix="taskplane-") as scratch:
        request = conversation.build_request(workspace, agent, Path(scratch), asked)
        answer = ask_agent(request)
    say_result(as_json, {"agent": request.choice.name, "question": asked, "answer": answer}, answer)
