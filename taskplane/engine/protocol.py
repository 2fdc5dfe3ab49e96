"""The messages between commands and the engine: one line of JSON each way."""

from taskplane.core.events import Event
from taskplane.util.model import Model

SOCKET_NAME = "engine.sock"
MAX_MESSAGE_BYTES = 256 * 1024 * 1024


class EngineRequest(Model):
    batch_id: str
    events: tuple[Event, ...]
    lock_holder: str | None = None  # The sender's name in the batch lock, if it holds that.


class EngineReply(Model):
    error: str | None = None
    hint: str | None = None
    needs_lock: bool = False  # Another process has the batch lock, so the request was not looked at.
