"""Showing the batch's questions, and taking answers in the terminal that follows it."""

import time

from taskplane.cli.context import operator, say
from taskplane.cli.terminal.keyboard import Keyboard, in_foreground
from taskplane.operations.recovery import send_answer
from taskplane.operations.runs import RunReader
from taskplane.util.errors import UserError, describe
from taskplane.util.text import listed, wrapped
from taskplane.views.questions import Asked, QuestionStatus, question_lines, question_status, unanswered

_LOOK_SECONDS = 0.2


class Asker:
    """It never keeps the batch's events from being shown."""

    def __init__(self, run: RunReader) -> None:
        self._run = run
        self._shown: dict[str, QuestionStatus] = {}  # Those that were open at the last look.
        self.keyboard = Keyboard()

    def show(self, asked: Asked) -> None:
        if asked.id in self._shown:
            return
        self._drop_closed()
        if not self._shown:
            self.keyboard.forget()  # What was typed before is no answer.
        self._shown[asked.id] = status = question_status(asked)
        what = "your answer" if status.wants_words else "a choice"
        words = (
            ", with any words for the worker after it" if status.symptom and not status.wants_words else ""
        )
        enter = f"Press Enter for {status.recommended}, type" if status.has_default else "Type"
        here = f"{enter} {what} here{words}, or run" if self._listens() else "Run"
        how = wrapped(f"{here} `taskplane orch-answer {asked.id} {status.usage}`.", hang="")
        say("\n".join([*question_lines(status), *how]))

    def listen(self, seconds: float) -> None:
        self._drop_closed()
        if not (self._shown and self._listens()):
            time.sleep(seconds)
            return
        for line in self.keyboard.lines(seconds):
            try:
                self._take(line)
            except UserError as error:
                say(describe(error))

    def prompt(self) -> str:
        """What stands before the operator's typing, if anything is asked."""
        return f"Answer {listed([*self._shown], most=3)}: " if self._shown and self._listens() else ""

    def await_answer(self) -> bool:
        """With nothing else to run. Returns whether the batch goes on."""
        batch = self._run.fresh_batch()
        if not (unanswered(batch) and batch.idle and batch.phase == "paused" and self._listens()):
            return False
        for asked in unanswered(batch).values():
            self.show(asked)
        say("Nothing else can run; the batch waits for an answer. Ctrl-D leaves it waiting.")
        mark = self._run.mark()
        while self._listens() and self._run.mark() == mark:
            self.listen(_LOOK_SECONDS)
        return self._listens()

    def _listens(self) -> bool:
        return not self.keyboard.has_ended and in_foreground()

    def _drop_closed(self) -> bool:
        """Returns whether a question was settled elsewhere. What was typed for it must answer no other."""
        if not self._shown:
            return False
        if not (closed := self._shown.keys() - unanswered(self._run.fresh_batch())):
            return False
        self._shown = {id: each for id, each in self._shown.items() if id not in closed}
        if not self._is_addressed(self.keyboard.typed):
            self.keyboard.forget()
        return True

    def _is_addressed(self, line: str) -> bool:
        return any(word.upper() in self._shown for word in line.split()[:1])

    def _default(self) -> list[str]:
        """What an empty line stands for."""
        shown = list(self._shown.values())
        return [shown[0].recommended] if len(shown) == 1 and shown[0].has_default else []

    def _take(self, line: str) -> None:
        if self._drop_closed() and not self._is_addressed(line):
            return
        if not (words := line.split() or self._default()) or not self._shown:
            return
        if self._is_addressed(line) and len(words) > 1:
            name = words.pop(0)
        elif len(self._shown) == 1:
            (name,) = self._shown
        else:
            raise UserError(f"Several questions are open, so start with one's name: {', '.join(self._shown)}")
        if self._shown[name.upper()].wants_words and words[0] != "restart":
            words = [" ".join(words)]  # Its first word is no choice, whatever it is.
        del self._shown[send_answer(self._run, operator(), name, words[0], " ".join(words[1:])).id]
