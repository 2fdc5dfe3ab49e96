"""The running totals of an agent's events. They arrive on other threads, so read them under the `lock`."""

import re
import threading
from collections import deque
from contextlib import suppress

from taskplane.agents import events as a
from taskplane.agents.answers import MAX_ANSWER_LENGTH
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.cost import UsageMeter
from taskplane.runner.job import WorkerJob
from taskplane.tasks.status_file.progress import read_progress
from taskplane.tasks.task import STATUS_FILE
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.redaction import redacted
from taskplane.util.roots import in_repo
from taskplane.util.text import shortened

MAX_SHOWN = 8 * 1024 * 1024  # In characters per call, so that a runaway agent cannot fill the disk.
_TAIL_LINES, _TAIL_WIDTH = 10, 300
_REDACTION_MARGIN = 4096  # This much extra text is redacted, since half a secret would not be recognised.
_MAX_OUTSIDE_WRITES = 5  # Further writes to the user's checkout are not reported.


class AgentOutput:
    def __init__(self, ctx: AttemptContext, spec: CallSpec, meter: UsageMeter, *, answers_in_file: bool):
        self._ctx, self._meter, self._answers_in_file = ctx, meter, answers_in_file
        self._workdir, self._steps_ahead = ctx.shells[spec.repo].workdir, spec.steps[1:]
        self._last_status = ""
        self.lock = threading.Lock()
        self.tool_calls = 0
        self.last_tool = ""
        self.conversation: str | None = None
        self.answer: str | None = None
        self.failure: a.AgentFailure | None = None
        self.acknowledged: set[str] = set()
        self.active = False  # Whether a model has received the prompt.
        self.closing = False  # Whether the last event was of a kind that ends a call.
        self._recent: deque[str] = deque(maxlen=_TAIL_LINES)
        self._shown = self._outside_writes = 0

    def take(self, event: a.AgentEvent) -> None:
        with self.lock:
            if isinstance(event, a.AgentText | a.ToolCall):
                self.announce_next_step()  # A step's heading must come before its output.
            match event:
                case a.AgentText(text):
                    self._recent.append(text[-_TAIL_LINES * _TAIL_WIDTH - _REDACTION_MARGIN :])
                    if self._may_print(len(text) + 1):
                        self._ctx.transcript.agent_text(text, may_answer=not self._answers_in_file)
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

    def announce_next_step(self) -> None:
        """Print a step's heading once STATUS.md shows that the worker has reached it. Hold the `lock`."""
        ctx, job = self._ctx, self._ctx.job
        if not (self._steps_ahead and isinstance(job, WorkerJob)):
            return
        with suppress(UserError, OSError):  # The worker may be writing the file.
            text = read_text(ctx.lane.task_dir(job) / STATUS_FILE, errors="replace")
            if text != self._last_status:
                self._last_status = text
                step = next(iter(read_progress(text, job.task.steps).unfinished), None)
                if step and step in self._steps_ahead:
                    self._steps_ahead = self._steps_ahead[self._steps_ahead.index(step) + 1 :]
                    ctx.transcript.step(f"{step.heading}{in_repo(step.repo)}")

    def tail(self) -> str:
        lines = redacted("\n".join(self._recent)).strip().splitlines()
        return "\n".join(line[-_TAIL_WIDTH:] for line in lines[-_TAIL_LINES:])

    def _take_tool(self, call: a.ToolCall) -> None:
        ctx = self._ctx
        self.active, self.tool_calls = True, self.tool_calls + 1
        line = " ".join(
            self._shorten_paths(redacted(f"{call.name} {call.detail}"[:_REDACTION_MARGIN])).split()
        )
        self.last_tool = shortened(line, _TAIL_WIDTH)
        if self._may_print(len(self.last_tool)):
            ctx.transcript.tool(self.last_tool)
        if self._outside_writes < _MAX_OUTSIDE_WRITES:
            for write in ctx.path_rewriter.checkout_writes(call, self._workdir):
                self._outside_writes += 1
                ctx.remark("outside_write", f"check your checkout: an agent {write}")

    def _shorten_paths(self, text: str) -> str:
        """Make paths relative to the agent's folder, and replace another worktree's path by its ID."""
        repos = self._ctx.all_repos.items() if self._ctx.job.placement.is_workspace else ()
        others = [(repo.worktree.path, f"{repo_id}:") for repo_id, repo in repos]
        for folder, name in [(self._workdir, ""), *others]:
            path = rf"(?<![\w./-]){re.escape(str(folder))}"
            text = re.sub(rf"{path}/(?=[^\s'\"])", name, text)
            text = re.sub(rf"{path}(?![\w.-])", f"{name}.", text)
        return text.replace(" cd . && ", " ", 1)

    def _may_print(self, length: int) -> bool:
        if self._shown <= MAX_SHOWN < self._shown + length:
            self._ctx.transcript.note(f"This call has printed {MAX_SHOWN >> 20} MiB; the rest is left out.")
        self._shown += length
        return self._shown <= MAX_SHOWN
