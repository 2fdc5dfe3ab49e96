"""The dashboard's URLs. A batch or task ID in a URL is looked up in the journal, and never used as a path."""

import hashlib
import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

from anyio import sleep, to_thread
from pydantic import ValidationError
from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from taskplane.dashboard.batch_cache import BatchCache, NotFound, Snapshot
from taskplane.dashboard.buttons import ButtonPress, applies_to_run
from taskplane.dashboard.documents import Json, project_files
from taskplane.dashboard.event_log import event_log
from taskplane.dashboard.logs import log_part, open_log, whole_log
from taskplane.dashboard.task_details import TaskDetails
from taskplane.dashboard.task_diff import FileId, list_diff, read_file_diff
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import PROMPT_FILE, STATUS_FILE
from taskplane.util.clock import now
from taskplane.util.errors import UserError, describe
from taskplane.util.text import printable
from taskplane.views.status import IDLE

_STATIC = Path(__file__).with_name("static")
_POLL_SECONDS = 0.15
_PARTS: dict[str, Callable[[TaskDetails], Json]] = {
    "facts": TaskDetails.facts,
    "prompt": partial(TaskDetails.document, name=PROMPT_FILE),
    "status": partial(TaskDetails.document, name=STATUS_FILE),
    "matter": TaskDetails.matter,
    "answer": TaskDetails.answer,
    "reviews": TaskDetails.reviews,
    "diff": lambda details: list_diff(details.sources).model_dump(),
    "checks": TaskDetails.checks,
}


class Routes:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._cache = workspace, BatchCache(workspace)

    def app(self) -> Starlette:
        routes = [
            Route("/", lambda _: FileResponse(_STATIC / "index.html")),
            Mount("/static", StaticFiles(directory=_STATIC)),
            Route("/api/ping", lambda _: JSONResponse({})),
            Route("/api/state", self._state),
            Route("/api/feed", self._feed),
            Route("/api/batches", self._history),
            Route("/api/batches/{batch}/trail", self._event_log),
            Route("/api/batches/{batch}/files", self._files),
            Route("/api/batches/{batch}/logs/{name}", self._log),
            Route("/api/batches/{batch}/logs/{name}/download", self._download),
            Route("/api/batches/{batch}/tasks/{task}/diff/file", self._file_diff),
            Route("/api/batches/{batch}/tasks/{task}/{part}", self._task),
            Route("/api/batches/{batch}/press", self._press, methods=["POST"]),
        ]
        return Starlette(routes=routes, exception_handlers={UserError: _user_error_response})

    def _state(self, _: Request) -> Response:
        if not (id := self._cache.runs().current_id):
            return JSONResponse(IDLE)
        with self._cache.locked(id) as cached:
            return JSONResponse(cached.status.model_dump())

    async def _feed(self, request: Request) -> Response:
        project = printable(self._workspace.root.name)
        return EventSourceResponse(_updates(self._cache, request.query_params.get("batch"), project))

    def _history(self, request: Request) -> Response:
        records = self._cache.history(_number(request, "limit") or 20)
        has_more = len(self._cache.runs().ids) > len(records)
        return _with_etag(
            request, {"batches": [batch.model_dump() for batch in records], "hasMore": has_more}
        )

    def _event_log(self, request: Request) -> Response:
        detail, task, search = (request.query_params.get(name, "") for name in ("detail", "task", "search"))
        with self._cache.locked(request.path_params["batch"]) as cached:
            events = list(cached.run.replay.events)
        return _with_etag(request, event_log(events, detail, task, search, _number(request, "limit") or 20))

    def _files(self, request: Request) -> Response:
        with self._cache.locked(request.path_params["batch"]) as cached:
            status = cached.status
        if not status.project:
            raise NotFound("this batch is not part of a project, so it has no project files")
        return _with_etag(request, project_files(self._workspace, status.project.slug))

    def _task(self, request: Request) -> Response:
        if not (part := _PARTS.get(request.path_params["part"])):
            raise NotFound("a task has no such part")
        return _with_etag(request, part(self._details(request)))

    def _file_diff(self, request: Request) -> Response:
        try:
            id = FileId.model_validate(dict(request.query_params))
        except ValidationError as error:
            return error_response(400, error.errors()[0]["msg"])
        context, limit = _number(request, "context") or 3, _number(request, "limit") or 5000
        return _with_etag(
            request, read_file_diff(self._details(request).sources, id, context, limit).model_dump()
        )

    def _details(self, request: Request) -> TaskDetails:
        with self._cache.locked(request.path_params["batch"]) as cached:
            return TaskDetails(cached, request.path_params["task"])

    def _log(self, request: Request) -> Response:
        with self._open_log(request) as file:
            part = log_part(file, _number(request, "failureFrom"), _number(request, "pages") or 1)
        return _with_etag(request, part.model_dump())

    def _download(self, request: Request) -> Response:
        content = whole_log(self._open_log(request))
        return StreamingResponse(
            content, media_type="text/plain", headers={"Content-Disposition": "attachment"}
        )

    def _open_log(self, request: Request) -> BinaryIO:
        with self._cache.locked(request.path_params["batch"]) as cached:
            return open_log(cached.run.paths, request.path_params["name"])

    async def _press(self, request: Request) -> Response:
        try:
            press = ButtonPress.model_validate_json(await request.body())
        except ValidationError as error:
            return error_response(400, error.errors()[0]["msg"])
        lines = await to_thread.run_sync(self._perform, request.path_params["batch"], press)
        return JSONResponse({"lines": lines})

    def _perform(self, batch_id: str, press: ButtonPress) -> list[str]:
        with self._cache.locked(batch_id) as cached:
            if not applies_to_run(cached.run.batch, cached.reach, press.button, press.target):
                raise UserError("only the latest batch can be changed", hint="go to it under Batches")
        return press.perform(self._workspace.root)


def _number(request: Request, name: str) -> int | None:
    given = request.query_params.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 13 else None


def _with_etag(request: Request, document: Json) -> Response:
    """Respond with the document, or with 304 if the page, which polls, already has this version."""
    response = JSONResponse(document)
    response.headers["ETag"] = tag = f'"{hashlib.sha256(response.body).hexdigest()[:32]}"'
    return Response(status_code=304) if request.headers.get("if-none-match") == tag else response


def _user_error_response(_: Request, error: Exception) -> Response:
    assert isinstance(error, UserError)
    return error_response(404 if isinstance(error, NotFound) else 409, printable(str(error)), error.hint)


async def _updates(cache: BatchCache, batch_id: str | None, project: str) -> AsyncIterator[str]:
    """Yield server-sent events: the whole batch once, and then only what changes."""
    sent: Snapshot | None = None
    while True:
        try:
            snapshot = await to_thread.run_sync(cache.snapshot, batch_id)
        except UserError as error:
            sent = None
            yield json.dumps({"problem": describe(error)})
            await sleep(1)
            continue
        if snapshot is not sent and snapshot != sent:
            yield json.dumps({"project": project, "now": now(), **_changes(sent, snapshot)})
        sent = snapshot
        await sleep(_POLL_SECONDS)


def _changes(sent: Snapshot | None, new: Snapshot) -> Json:
    old = sent if sent and sent.batch_id == new.batch_id else Snapshot()
    return {
        "reset": old is not sent,
        "head": new.head,
        "rows": [row.model_dump() for id, row in new.rows.items() if row != old.rows.get(id)],
        "spans": {n: span.model_dump() for n, span in enumerate(new.spans) if [span] != old.spans[n : n + 1]},
        "spanCount": len(new.spans),
    }


def error_response(code: int, error: str, hint: str | None = None) -> Response:
    return JSONResponse({"error": error, "hint": hint}, code)
