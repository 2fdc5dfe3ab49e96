"""Showing the batch's questions, and taking answers in the terminal that follows it."""

import time

from taskplane.cli.context import operator, say
from taskplane.cli.terminal.keyboard import Keyboard, in_foreground
from taskplane.operations.runs import RunReader
from taskplane.operations.task_control import send_answer
from taskplane.util.errors import UserError, describe
from taskplane.util.text import listed, wrapped
from taskplane.views.questions import (
    QuestionEvent,
    QuestionStatus,
    question_lines,
    question_status,
    unanswered_questions,
)

_POLL_SECONDS = 0.2


class QuestionPrompter:
    """Shows questions and reads their answers, without blocking the batch's events."""

    def __init__(self, run: RunReader) -> None:
        self._run = run
        self._shown: dict[str, QuestionStatus] = {}  # The questions that were open at the last poll.
        self.keyboard = Keyboard()

    def show(self, asked: QuestionEvent) -> None:
        if asked.id in self._shown:
            return
        self._drop_closed()
        if not self._shown:
            self.keyboard.discard_input()  # What was typed before is no answer.
        self._shown[asked.id] = status = question_status(asked)
        what = "your answer" if status.wants_free_text else "a choice"
        takes_message = status.symptom and not status.wants_free_text
        extra = ", optionally followed by a message for the worker" if takes_message else ""
        enter = f"Press Enter for {status.recommended}, type" if status.has_default else "Type"
        here = f"{enter} {what} here{extra}, or run" if self._can_read() else "Run"
        how = wrapped(f"{here} `taskplane orch-answer {asked.id} {status.usage}`.", hang="")
        say("\n".join([*question_lines(status), *how]))

    def listen(self, seconds: float) -> None:
        self._drop_closed()
        if not (self._shown and self._can_read()):
            time.sleep(seconds)
            return
        for line in self.keyboard.lines(seconds):
            try:
                self._answer(line)
            except UserError as error:
                say(describe(error))

    def prompt(self) -> str:
        """Return the prompt before the operator's typing, or nothing if no question is open."""
        return f"Answer {listed([*self._shown], most=3)}: " if self._shown and self._can_read() else ""

    def await_answer(self) -> bool:
        """Wait for an answer if nothing else can run. Return whether the batch continues."""
        batch = self._run.fresh_batch()
        if not (unanswered_questions(batch) and batch.idle and batch.phase == "paused" and self._can_read()):
            return False
        for asked in unanswered_questions(batch).values():
            self.show(asked)
        say("Nothing else can run; the batch waits for an answer. Ctrl-D leaves it waiting.")
        mark = self._run.mark()
        while self._can_read() and self._run.mark() == mark:
            self.listen(_POLL_SECONDS)
        return self._can_read()

    def _can_read(self) -> bool:
        return not self.keyboard.has_ended and in_foreground()

    def _drop_closed(self) -> bool:
        """Forget questions answered elsewhere, and what was typed for them. Return whether there were any."""
        if not self._shown or not (
            closed := self._shown.keys() - unanswered_questions(self._run.fresh_batch())
        ):
            return False
        self._shown = {id: status for id, status in self._shown.items() if id not in closed}
        if not self._names_question(self.keyboard.typed):
            self.keyboard.discard_input()
        return True

    def _names_question(self, line: str) -> bool:
        return any(word.upper() in self._shown for word in line.split()[:1])

    def _answer(self, line: str) -> None:
        if self._drop_closed() and not self._names_question(line):
            return
        words, shown = line.split(), list(self._shown.values())
        if not words and len(shown) == 1 and shown[0].has_default:
            words = [shown[0].recommended]  # An empty line accepts the recommendation.
        if not (words and shown):
            return
        if self._names_question(line) and len(words) > 1:
            name = words.pop(0)
        elif len(self._shown) == 1:
            (name,) = self._shown
        else:
            raise UserError(f"Several questions are open, so start with one's name: {', '.join(self._shown)}")
        if self._shown[name.upper()].wants_free_text and words[0] != "restart":
            words = [" ".join(words)]  # The whole line is the answer, so its first word is not a choice.
        del self._shown[send_answer(self._run, operator(), name, words[0], " ".join(words[1:])).id]
