"""Looking back: `taskplane history` and `taskplane report`."""

from datetime import datetime
from typing import Annotated

import typer

from taskplane.base_branch.merged_detection import find_merged_batch
from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_json
from taskplane.journal.store import Journal
from taskplane.operations.engine_client import engine_pid
from taskplane.operations.runs import current_run
from taskplane.util.text import duration, wrapped
from taskplane.views.history import BatchRecord
from taskplane.views.history import history as read_history
from taskplane.views.report.build import batch_report
from taskplane.views.report.markdown import markdown


def history(
    limit: Annotated[
        int, typer.Option("--limit", "-n", metavar="N", min=1, help="List only the latest N.")
    ] = 20,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """List the project's batches, newest first."""

    workspace = current_workspace()
    with Journal.open(workspace.journal) as journal:
        records = read_history(journal, lambda: engine_pid(workspace), limit)
        total = len(journal.run_ids())
        open_ids = [] if as_json else [each.batch_id for each in records if not each.integrated_at]
        merged = {id for id in open_ids if find_merged_batch(workspace, journal.batch(id))}
    if as_json:
        say_json({"totalBatches": total, "batches": [each.model_dump() for each in records]})
        return
    if not records:
        say("No batch has run in this project.\nNext: start one with `taskplane orch all`")
        return
    rows: list[tuple[str, ...]] = [("Batch", "Started", "Took", "State", "Landed", "Cost", "Integrated")]
    rows += (_row(each, is_merged=each.batch_id in merged) for each in records)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    gap = "  " if sum(widths) + 2 * (len(widths) - 1) <= 80 else " "
    for row, notes in zip(rows, [[], *map(_project_lines, records)], strict=True):
        say("\n".join([gap.join(map(str.ljust, row, widths)).rstrip(), *notes]))
    if total > len(records):
        say(f"The latest {len(records)} of {total}; `--limit {total}` shows all.")


def report(
    batch: Annotated[
        str | None, typer.Argument(help="A batch's ID, as `history` lists it. Default: the latest.")
    ] = None,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Say what a batch landed, what it did not and why, and what it cost, in Markdown."""

    latest = current_run(current_workspace())
    found = batch_report(latest.workspace, batch or latest.id, lambda: engine_pid(latest.workspace))
    if as_json:
        say_json(found.model_dump())
    else:
        say(markdown(found).rstrip())


def _row(record: BatchRecord, *, is_merged: bool) -> tuple[str, ...]:
    """In short forms, for 80 columns."""
    cost, only_plans = record.cost_usd, record.result and record.result.mode != "autopilot"
    is_never_integrated = only_plans or (record.result and record.result.has_children)
    return (
        record.batch_id,
        f"{datetime.fromtimestamp(record.started_at / 1000):%b %d %H:%M}",
        duration(record.seconds).replace(" min", "m").replace(" h ", "h").replace(" ", ""),
        record.state,
        "-" if only_plans else f"{record.counts['succeeded']}/{record.total_tasks}",
        "unknown"
        if cost is None
        else f"${max(cost, 0.01 * bool(cost)):.2f}" + "+" * bool(record.usage.unpriced_calls),
        "yes" if record.integrated_at or is_merged else "-" if is_never_integrated else "no",
    )


def _project_lines(record: BatchRecord) -> list[str]:
    """Below its row, which has no room for a name."""
    if not (result := record.result):
        return []
    command = "autopilot" if result.mode == "autopilot" else "plan"
    return wrapped(f"{command} {record.project}: {result.words}", "  ")
