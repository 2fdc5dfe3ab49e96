"""`taskplane history` and `taskplane report`, which describe past batches."""

from datetime import datetime
from typing import Annotated

from typer import Argument, Option

from taskplane.base_branch.merged_detection import find_merged_batch
from taskplane.cli.context import current_workspace, say, say_json, say_result
from taskplane.cli.options import AsJson
from taskplane.journal.store import Journal
from taskplane.operations.engine_client import engine_pid
from taskplane.operations.runs import current_run
from taskplane.util.text import duration, wrapped
from taskplane.views.history import BatchRecord, batch_history
from taskplane.views.report.build import batch_report
from taskplane.views.report.markdown import markdown


def history(
    limit: Annotated[int, Option("--limit", "-n", metavar="N", min=1, help="List only the latest N.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the project's batches, newest first."""
    workspace = current_workspace()
    with Journal.open(workspace.journal) as journal:
        records = batch_history(workspace, journal, lambda: engine_pid(workspace), limit)
        total = len(journal.run_ids())
        open_ids = [] if as_json else [record.batch_id for record in records if not record.integrated_at]
        merged = {id for id in open_ids if find_merged_batch(workspace, journal.batch(id))}
    if as_json:
        say_json({"totalBatches": total, "batches": [record.model_dump() for record in records]})
        return
    if not records:
        say("No batch has run here.\nNext: start one with `taskplane orch all`")
        return
    rows: list[tuple[str, ...]] = [("Batch", "Started", "Took", "State", "Landed", "Cost", "Integrated")]
    rows += (_table_row(record, is_merged=record.batch_id in merged) for record in records)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    gap = "  " if sum(widths) + 2 * (len(widths) - 1) <= 80 else " "
    for row, notes in zip(rows, [[], *map(_project_lines, records)], strict=True):
        say("\n".join([gap.join(map(str.ljust, row, widths)).rstrip(), *notes]))
    if total > len(records):
        say(f"The latest {len(records)} of {total}; `--limit {total}` shows all.")


def report(
    batch: Annotated[
        str | None, Argument(help="A batch's ID, as `history` lists it. Default: the latest.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a batch's report in Markdown: results, failures and cost."""
    latest = current_run(current_workspace())
    found = batch_report(latest.workspace, batch or latest.id, lambda: engine_pid(latest.workspace))
    say_result(as_json, found.model_dump(), markdown(found).rstrip())


def _table_row(record: BatchRecord, *, is_merged: bool) -> tuple[str, ...]:
    """Return a batch's cells, abbreviated so that the table fits in 80 columns."""
    only_plans = record.result and record.result.mode != "autopilot"
    not_integrated = "-" if only_plans or (record.result and record.result.has_children) else "no"
    cost = "unknown"
    if record.cost_usd is not None:
        amount = max(record.cost_usd, 0.01) if record.cost_usd else 0  # A small cost must not look like none.
        cost = f"${amount:.2f}{'+' if record.usage.unpriced_calls else ''}"
    return (
        record.batch_id,
        f"{datetime.fromtimestamp(record.started_at / 1000):%b %d %H:%M}",
        duration(record.seconds).replace(" min", "m").replace(" h ", "h").replace(" ", ""),
        record.state,
        "-" if only_plans else f"{record.counts['succeeded']}/{record.total_tasks}",
        cost,
        "yes" if record.integrated_at or is_merged else not_integrated,
    )


def _project_lines(record: BatchRecord) -> list[str]:
    """Return the project's name and result. They go below the batch's row, which has no room for them."""
    if not (result := record.result):
        return []
    command = "autopilot" if result.mode == "autopilot" else "plan"
    return wrapped(f"{command} {record.project}: {result.words}", "  ")
