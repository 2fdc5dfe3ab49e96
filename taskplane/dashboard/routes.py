"""The dashboard's addresses. A batch or a task in one is looked up in the journal, and is never a path."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from anyio import to_thread
from pydantic import ValidationError
from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from taskplane.dashboard.boards import Boards, NotFound
from taskplane.dashboard.buttons import Press, reaches
from taskplane.dashboard.documents import Json, project_files
from taskplane.dashboard.dossier import Dossier
from taskplane.dashboard.feed import feed
from taskplane.dashboard.guard import refusal
from taskplane.dashboard.trail import trail
from taskplane.journal.store import Journal
from taskplane.operations.engine_client import engine_pid
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import PROMPT_FILE, STATUS_FILE
from taskplane.util.errors import UserError
from taskplane.util.text import printable
from taskplane.views.history import history
from taskplane.views.status import IDLE

_STATIC = Path(__file__).with_name("static")
_PARTS: dict[str, Callable[[Dossier], Json]] = {
    "facts": Dossier.facts,
    "prompt": partial(Dossier.document, name=PROMPT_FILE),
    "status": partial(Dossier.document, name=STATUS_FILE),
    "matter": Dossier.matter,
    "answer": Dossier.answer,
    "transcript": Dossier.transcript,
    "reviews": Dossier.reviews,
    "diff": Dossier.diff,
    "checks": Dossier.checks,
}


class Routes:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._boards = workspace, Boards(workspace)

    def app(self) -> Starlette:
        routes = [
            Route("/", lambda _: FileResponse(_STATIC / "index.html")),
            Mount("/static", StaticFiles(directory=_STATIC)),
            Route("/api/ping", lambda _: JSONResponse({})),
            Route("/api/state", self._state),
            Route("/api/feed", self._feed),
            Route("/api/batches", self._history),
            Route("/api/batches/{batch}/trail", self._trail),
            Route("/api/batches/{batch}/files", self._files),
            Route("/api/batches/{batch}/tasks/{task}/{part}", self._task),
            Route("/api/batches/{batch}/press", self._press, methods=["POST"]),
        ]
        return Starlette(routes=routes, exception_handlers={UserError: _refuse})

    def _state(self, _: Request) -> Response:
        if not (id := self._boards.runs().current_id):
            return JSONResponse(IDLE)
        with self._boards.look(id) as board:
            return JSONResponse(board.status.model_dump())

    async def _feed(self, request: Request) -> Response:
        project = printable(self._workspace.root.name)
        return EventSourceResponse(feed(self._boards, request.query_params.get("batch"), project))

    def _history(self, request: Request) -> Response:
        with Journal.open(self._workspace.journal) as journal:
            records = history(journal, partial(engine_pid, self._workspace), _limit(request))
            has_more = len(journal.run_ids()) > len(records)
        return _tagged(request, {"batches": [each.model_dump() for each in records], "hasMore": has_more})

    def _trail(self, request: Request) -> Response:
        detail, task, search = (request.query_params.get(name, "") for name in ("detail", "task", "search"))
        with self._boards.look(request.path_params["batch"]) as board:
            events = list(board.run.replay.events)
        return _tagged(request, trail(events, detail, task, search, _limit(request)).model_dump())

    def _files(self, request: Request) -> Response:
        with self._boards.look(request.path_params["batch"]) as board:
            status = board.status
        if not status.project:
            raise NotFound("this batch is no project's, so it has no files")
        return _tagged(request, project_files(self._workspace, status.project.slug, status.batch_id))

    def _task(self, request: Request) -> Response:
        if not (part := _PARTS.get(request.path_params["part"])):
            raise NotFound("a task has no such part")
        with self._boards.look(request.path_params["batch"]) as board:
            dossier = Dossier(board, request.path_params["task"])
        return _tagged(request, part(dossier))

    async def _press(self, request: Request) -> Response:
        try:
            press = Press.model_validate_json(await request.body())
        except ValidationError as error:
            return refusal(400, error.errors()[0]["msg"])
        return JSONResponse(
            {"lines": await to_thread.run_sync(self._perform, request.path_params["batch"], press)}
        )

    def _perform(self, batch_id: str, press: Press) -> list[str]:
        with self._boards.look(batch_id) as board:
            if not reaches(board.run.batch, board.reach, press.button, press.target):
                raise UserError("only the latest batch can be changed", hint="go to it under Batches")
        return press.perform(self._workspace.root)


def _limit(request: Request) -> int:
    given = request.query_params.get("limit", "")
    return int(given) if given.isdecimal() and len(given) < 7 else 20


def _tagged(request: Request, document: Json) -> Response:
    """A page asks again and again, and gets a body only if that has changed."""
    response = JSONResponse(document)
    response.headers["ETag"] = tag = f'"{hashlib.sha256(response.body).hexdigest()[:32]}"'
    return Response(status_code=304) if request.headers.get("if-none-match") == tag else response


def _refuse(_: Request, error: Exception) -> Response:
    assert isinstance(error, UserError)
    return refusal(404 if isinstance(error, NotFound) else 409, printable(str(error)), error.hint)
