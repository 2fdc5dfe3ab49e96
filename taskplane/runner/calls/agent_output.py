"""What an agent's events add up to. They come from other threads, so read it under its `lock`."""

import re
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from taskplane.agents import events as a
from taskplane.agents.answers import MAX_ANSWER_LENGTH
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.calls.cost import UsageMeter
from taskplane.runner.job import WorkerJob
from taskplane.tasks.status_file.progress import read_progress
from taskplane.tasks.task import STATUS_FILE, Step
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.redaction import redacted
from taskplane.util.roots import in_repo

MAX_SHOWN = 8 * 1024 * 1024  # Characters of one call, so that a runaway agent cannot fill the disk.
_TAIL_LINES, _TAIL_WIDTH = 10, 300
_SECRET_ROOM = 4096  # Cut this far from what is kept, so that no secret is cut in two unrecognised.
_MOST_STRAYS = 5


class AgentOutput:
    def __init__(
        self,
        bench: AttemptContext,
        meter: UsageMeter,
        workdir: Path,
        steps: "StepTracker",
        *,
        answers_aloud: bool,
    ) -> None:
        self._workdir, self._steps, self._answers_aloud = workdir, steps, answers_aloud
        self._bench, self._meter = bench, meter
        self.lock = threading.Lock()
        self.tool_calls = 0
        self.last_tool = ""
        self.conversation: str | None = None
        self.answer: str | None = None
        self.failure: a.AgentFailure | None = None
        self.acknowledged: set[str] = set()
        self.active = False  # A model has had the prompt.
        self.closing = False  # The last event was of the kind that ends a call.
        self._recent: deque[str] = deque(maxlen=_TAIL_LINES)
        self._shown = self._strays = 0

    def take(self, event: a.AgentEvent) -> None:
        with self.lock:
            if isinstance(event, a.AgentText | a.ToolCall):
                self._steps.look()  # First, so that a step's name comes before its work.
            match event:
                case a.AgentText(text):
                    self._recent.append(text[-_TAIL_LINES * _TAIL_WIDTH - _SECRET_ROOM :])
                    if self._may_show(len(text) + 1):
                        self._bench.transcript.words(text, may_answer=self._answers_aloud)
                case a.ToolCall():
                    self._take_tool(event)
                case a.TokensUsed() | a.CostReported() | a.ContextUsage():
                    self._meter.take(event)
                    self.active |= isinstance(event, a.TokensUsed) and event.usage.input_tokens > 0
                case a.ConversationNamed(id):
                    self.conversation = id
                case a.SteeringDelivered(key):
                    self.acknowledged.add(key)
                case a.AgentAnswer(text):
                    self.answer = text[-MAX_ANSWER_LENGTH:]
                case a.AgentFailure():
                    self.failure = self.failure or event
            if isinstance(event, a.AgentAnswer | a.CostReported | a.ToolCall):
                self.closing = not isinstance(event, a.ToolCall)

    def look_for_next_step(self) -> None:
        with self.lock:
            self._steps.look()

    def tail(self) -> str:
        lines = redacted("\n".join(self._recent)).strip().splitlines()
        return "\n".join(line[-_TAIL_WIDTH:] for line in lines[-_TAIL_LINES:])

    def _take_tool(self, call: a.ToolCall) -> None:
        bench = self._bench
        self.active, self.tool_calls = True, self.tool_calls + 1
        line = " ".join(self._shortened(redacted(f"{call.name} {call.detail}"[:_SECRET_ROOM])).split())
        self.last_tool = line[:_TAIL_WIDTH] + "..." * (len(line) > _TAIL_WIDTH)
        if self._may_show(len(self.last_tool)):
            bench.transcript.tool(self.last_tool)
        for stray in (
            bench.whereabouts.checkout_writes(call, self._workdir) if self._strays < _MOST_STRAYS else ()
        ):
            self._strays += 1
            bench.remark("outside_write", f"check your checkout: an agent {stray}")

    def _shortened(self, text: str) -> str:
        """With paths as seen from the agent's folder. Another repository's worktree goes by its ID."""
        trees = self._bench.offered.items() if self._bench.job.placement.is_workspace else ()
        others = [(tree.worktree.path, f"{repo}:") for repo, tree in trees]
        for folder, name in [(self._workdir, ""), *others]:
            path = rf"(?<![\w./-]){re.escape(str(folder))}"
            text = re.sub(rf"{path}/(?=[^\s'\"])", name, text)
            text = re.sub(rf"{path}(?![\w.-])", f"{name}.", text)
        return text.replace(" cd . && ", " ", 1)

    def _may_show(self, length: int) -> bool:
        if self._shown <= MAX_SHOWN < self._shown + length:
            self._bench.transcript.note(f"This call has printed {MAX_SHOWN >> 20} MiB; the rest is left out.")
        self._shown += length
        return self._shown <= MAX_SHOWN


class StepTracker:
    def __init__(self, bench: AttemptContext, steps: Sequence[Step]) -> None:
        self._bench, self._ahead = bench, list(steps[1:])
        self._seen = ""

    def look(self) -> None:
        bench, job = self._bench, self._bench.job
        if not (self._ahead and isinstance(job, WorkerJob)):
            return
        with suppress(UserError, OSError):  # The worker may be writing the file.
            text = read_text(bench.lane.task_dir(job) / STATUS_FILE, errors="replace")
            if self._seen != text:
                self._seen = text
                step = next(iter(read_progress(text, job.task.steps).unfinished), None)
                if step and step in self._ahead:
                    self._ahead = self._ahead[self._ahead.index(step) + 1 :]
                    bench.transcript.step(f"{step.heading}{in_repo(step.repo)}")
