"""One call of an agent: start it, show what it does, and leave none of its processes behind."""

import os
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import IO

from taskplane.agents.protocol import AgentEvent, Failure, Text, ToolCall
from taskplane.agents.registry import adapter_for
from taskplane.batch.events import CallEnded, Usage
from taskplane.errors import UserError
from taskplane.lanes.job import Job
from taskplane.lanes.lane import Lane
from taskplane.lanes.transcript import Transcript
from taskplane.processes import OWNER_VARIABLE, ProcessId, adopt_orphans, end_processes, own_children
from taskplane.text import printable

MAX_LINE_BYTES = 4 * 1024 * 1024
_TAIL_LINES, _TAIL_WIDTH = 10, 300


class Call:
    def __init__(self, lane: Lane, job: Job, transcript: Transcript) -> None:
        self._lane, self._job, self._transcript = lane, job, transcript
        self._owner = f"{lane.slot}.call"
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self._tool_calls = 0
        self._usage: Usage | None = None
        self._failure: str | None = None

    def run(self, prompt: str, environment: Mapping[str, str], minutes: float | None) -> CallEnded:
        started, job = time.monotonic(), self._job
        adapter = adapter_for(job.agent)
        keeps_orphans, services = adopt_orphans(), own_children()  # What setup started runs on.
        process = self._start(adapter.argv(job.agent), prompt, environment)
        self._lane.record("agent", process.pid)
        helpers = [
            threading.Thread(target=self._read, args=(process.stdout, adapter.parse), daemon=True),
            threading.Thread(
                target=self._read, args=(process.stderr, lambda line: [Text(line)]), daemon=True
            ),
        ]
        ended = threading.Event()
        if minutes:
            limit = (ended, minutes, ProcessId.of(process.pid))
            helpers.append(threading.Thread(target=self._keep_time, args=limit, daemon=True))
        for helper in helpers:
            helper.start()
        process.returncode = _wait_for(process.pid)
        ended.set()
        if (left := own_children() - services) or not keeps_orphans:
            end_processes(self._owner, left)
        for helper in helpers:
            helper.join(timeout=5)  # A process that escaped us may hold a pipe open.
        return CallEnded(
            task_id=job.task.id,
            attempt=job.attempt,
            role=job.role,
            agent=job.agent.name,
            seconds=round(time.monotonic() - started, 3),
            tool_calls=self._tool_calls,
            usage=self._usage,
            error=self._error(process.returncode),
        )

    def _start(self, argv: list[str], prompt: str, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
        lane = self._lane
        prompt_file, result_file = lane.folder / "prompt.md", lane.folder / "result.json"
        prompt_file.write_text(prompt, encoding="utf-8", errors="replace")
        result_file.unlink(missing_ok=True)
        own = {
            OWNER_VARIABLE: self._owner,
            "TASKPLANE_ROLE": self._job.role,
            "TASKPLANE_RESULT": str(result_file),
        }
        with prompt_file.open("rb") as stdin:
            try:
                return subprocess.Popen(
                    argv,
                    cwd=lane.workdir(self._job),
                    env={**environment, **own},
                    stdin=stdin,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )
            except OSError as error:
                raise UserError(f"cannot start {argv[0]}: {error.strerror}") from None

    def _keep_time(self, ended: threading.Event, minutes: float, agent: ProcessId) -> None:
        if not ended.wait(min(minutes * 60, threading.TIMEOUT_MAX)):
            self._failure = f"timed out after {minutes:g} minutes"
            end_processes(self._owner, [agent])

    def _read(self, stream: IO[bytes], parse: Callable[[str], Iterable[AgentEvent]]) -> None:
        with stream:
            while line := stream.readline(MAX_LINE_BYTES):
                for event in parse(line.decode(errors="replace").rstrip("\r\n")):
                    self._take(event)

    def _take(self, event: AgentEvent) -> None:
        match event:
            case Text(text):
                self._transcript.words(text)
                self._tail.append(text[-_TAIL_WIDTH:])
            case ToolCall(name, detail):
                self._transcript.tool(name, detail)
                self._tool_calls += 1
            case Usage():
                self._usage = event
            case Failure(message):
                self._failure = message

    def _error(self, code: int) -> str | None:
        name = self._job.agent.name
        if self._failure:
            return printable(f"{name} failed: {self._failure}")
        if code == 0:
            return None
        how = f"exited with status {code}" if code > 0 else f"was killed by signal {-code}"
        return printable("\n".join([f"{name} {how}", *self._tail])).strip()


def _wait_for(pid: int) -> int:
    """Its exit code. Adopted orphans that end meanwhile are reaped too, or they would look alive."""
    while (ended := os.wait())[0] != pid:
        pass
    return os.waitstatus_to_exitcode(ended[1])
