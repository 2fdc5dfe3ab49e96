import re

import anyio
import pytest
from markdown_it import MarkdownIt
from mcp import Client, StdioServerParameters
from support import fixtures
from support.simulation import Simulation, report_of, task

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResult
from taskplane.core.models.usage import Usage
from taskplane.settings.workspace.layout import Workspace
from taskplane.views.report.escaping import item, table, text
from taskplane.views.report.markdown import markdown, markdown_within
from taskplane.views.report.public import public_report
from taskplane.worktrees.run_paths import RunPaths

project = fixtures.short_named_project

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = [
    "a | b \\| c `d|e` \\",
    "<script>alert(1)</script> <!-- &amp; &#35;1",
    "[link](https://example.com) ![image](x.png) www.example.com <https://example.com>",
    "@octocat (@org/team), Fixes #12, closes org/repo#3 GH-4 :tada: $x$",
    "``` `one ``two`` `@a`b` **bold** _it_ __init__ ~~gone~~",
    "# Heading",
    "1. one",
    "- [ ] box",
    "---",
    "first\n```\n# out\n````\n<b>@octocat</b>\n\n| a |\n|---|",
]


def assert_inert(written):
    """Returns the blocks, and all that a reader sees."""
    tokens = PARSER.parse(written)
    spans = [child for token in tokens for child in token.children or ()]
    assert {span.type for span in spans} <= {"text", "code_inline", "strong_open", "strong_close"}
    plain = " ".join(span.content for span in spans if span.type == "text")
    assert not re.search(r"@|#\d|GH-\d|://|www\.|:tada:|\$x", plain)
    return [token.type for token in tokens if token.type != "fence"], "".join(s.content for s in spans)


@pytest.mark.parametrize("words", HOSTILE)
def test_hostile_text_keeps_its_words_and_changes_no_structure(words):
    for write in (lambda it: table(["A", "B"], [[text(it), "end"]]), lambda it: f"{item('', it)}\n- end"):
        blocks, seen = assert_inert(write(words))
        assert blocks == assert_inert(write("plain"))[0]
        assert words.splitlines()[0].replace("`", "") in seen.replace("`", "") and seen.endswith("end")


def test_what_was_red_flaky_or_remarked_is_told_as_text(project):
    words = " ".join(HOSTILE[:5])
    red = CheckResult(command="test", status="failed", failed_tests=["@old"], test_count=2, flaky=["#1 <b>"])
    titled = task("GH-1").model_copy(update={"title": words})
    simulation = Simulation(titled, check=lambda _: [red], verification={"mode": "permissive"})
    simulation.feed(e.Remarked(task_id="GH-1", attempt=1, kind="undone", text=words))
    simulation.settle("GH-1")
    _, seen = assert_inert(markdown(report_of(project, simulation)))
    assert re.search(r"Failing before the batch: test \(@old\).*Flaky: #1 <b>.*GH-1: a \| b", seen)


def test_a_pull_request_says_that_the_budget_paused_its_batch(project):
    simulation = Simulation(task("TP-1"), task("TP-2", after=["TP-1"]), budget={"batchUsd": 1})
    call, usage = {"task_id": "TP-1", "attempt": 1}, Usage(cost_usd=2)
    simulation.feed(e.CallStarted(**call, role="worker", agent="x", model="", steerable=False))
    simulation.feed(e.CallProgressed(**call, usage=usage, priced=True, tool_calls=0, context_percent=None))
    simulation.settle("TP-1")
    report = public_report(
        report_of(project, simulation), RunPaths.of(Workspace.find(project.root), simulation.batch)
    )
    assert "**Paused, with its budget spent:**" in markdown(report)


def test_a_thousand_tasks_fit_a_pull_request_and_its_failures_are_not_crowded_out(project):
    simulation = Simulation(task("TP-1"), task("TP-2"))
    simulation.settle("TP-1")
    simulation.settle("TP-2", "gave_up")
    report = report_of(project, simulation)
    landed, failed = (each.model_copy(update={"title": "長い <題> " * 50}) for each in report.tasks)
    written = markdown_within(report.model_copy(update={"tasks": [landed] * 999 + [failed]}), 65_536)
    assert 40_000 < len(written.encode()) <= 65_536
    assert "TP-2 failed" in written and re.search(r"And \d+ more", written)


def test_the_mcp_server_gives_the_same_report(project):
    simulation = Simulation(task("TP-1"))
    simulation.settle("TP-1")
    report_of(project, simulation)
    program, *arguments = *project.command, "mcp", "--read-only"
    server = StdioServerParameters(command=program, args=arguments, env=project.env, cwd=project.root)

    async def read():
        async with Client(server) as client:
            return await client.call_tool("read_report", {"batchId": "b"})

    assert anyio.run(read).content[0].text == project.run("report")


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("Call __init__() first.", "Call `__init__()` first."),
        ("It takes f(a, *rest), a dict[str, int].", "It takes `f(a, *rest)`, a `dict[str, int]`."),
        ("`load`'s a * b -> c", "`load`'s a * b -> c"),
        ("(see #12)", "(see `#12`)"),
    ],
)
def test_code_in_a_sentence_stays_in_one_piece(words, shown):
    assert text(words) == shown
