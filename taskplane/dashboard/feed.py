"""Server-sent events: a batch once, and then only what changes."""

import json
from collections.abc import AsyncIterator
from typing import Any

from anyio import sleep, to_thread

from taskplane.dashboard.boards import Boards, Snapshot
from taskplane.util.clock import now
from taskplane.util.errors import UserError, describe

_LOOK_SECONDS = 0.15


async def feed(boards: Boards, batch_id: str | None, project: str) -> AsyncIterator[str]:
    sent: Snapshot | None = None
    while True:
        try:
            snapshot = await to_thread.run_sync(boards.snapshot, batch_id)
        except UserError as error:
            sent = None
            yield json.dumps({"problem": describe(error)})
            await sleep(1)
            continue
        if snapshot is not sent and snapshot != sent:
            yield json.dumps({"project": project, "now": now(), **_changes(sent, snapshot)})
        sent = snapshot
        await sleep(_LOOK_SECONDS)


def _changes(sent: Snapshot | None, new: Snapshot) -> dict[str, Any]:
    old = sent if sent and sent.batch_id == new.batch_id else Snapshot()
    return {
        "reset": old is not sent,
        "head": new.head,
        "rows": [row.model_dump() for id, row in new.rows.items() if row != old.rows.get(id)],
        "spans": {n: span.model_dump() for n, span in enumerate(new.spans) if [span] != old.spans[n : n + 1]},
        "spanCount": len(new.spans),
    }
