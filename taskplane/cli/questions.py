"""Showing the batch's questions, and taking answers in the terminal that follows it."""

import os
import select
import sys
import termios
import time
from typing import TYPE_CHECKING

from taskplane.batch import events as e
from taskplane.batch.requests import find_choice, find_question
from taskplane.cli.context import say
from taskplane.errors import UserError, describe
from taskplane.journal.questions import question_lines, question_status
from taskplane.redaction import redacted

if TYPE_CHECKING:
    from taskplane.cli.session import Session

_LINE_BYTES = 8192
_LOOK_SECONDS = 0.2


def answer(session: "Session", name: str, choice: str, text: str) -> e.QuestionAnswered:
    question = find_question(session.batch(), name)
    event = e.QuestionAnswered(
        id=question.id, choice=find_choice(question, choice), text=redacted(text).strip()
    )
    session.request(event)
    return event


class Asker:
    """It never keeps the batch's events from being shown."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._shown: list[str] = []  # The questions that are shown, and were open at the last look.
        self._has_left = False

    def show(self, asked: e.QuestionAsked) -> None:
        if asked.id in self._shown:
            return
        if self._listens() and not self._shown:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before is no answer.
        self._shown.append(asked.id)
        here = (
            "Type a choice here, with any words for the worker after it, or run" if self._listens() else "Run"
        )
        say("\n".join(question_lines(question_status(asked))))
        say(f"{here} `taskplane orch-answer {asked.id} CHOICE [TEXT]`.")

    def listen(self, seconds: float) -> None:
        if not (self._shown and self._listens()):
            time.sleep(seconds)
        elif select.select([sys.stdin], [], [], seconds)[0]:
            line = os.read(sys.stdin.fileno(), _LINE_BYTES).decode(errors="replace")
            self._has_left = not line
            try:
                self._take(line)
            except UserError as error:
                say(describe(error))

    def await_answer(self) -> bool:
        """With nothing else to run. Returns whether the batch goes on."""
        batch = self._session.batch()
        if not (batch.supervision.questions and batch.rest and batch.phase == "paused" and self._listens()):
            return False
        for asked in batch.supervision.questions.values():
            self.show(asked)
        say("Nothing else can run, so the batch waits for an answer. Ctrl-D leaves it waiting.")
        mark = self._session.mark()
        while self._listens() and self._session.mark() == mark:
            self.listen(_LOOK_SECONDS)
        return self._listens()

    def _listens(self) -> bool:
        """A job in the background would be stopped by reading."""
        try:
            return not self._has_left and sys.stdout.isatty() and os.tcgetpgrp(0) == os.getpgrp()
        except OSError:
            return False

    def _take(self, line: str) -> None:
        batch = self._session.batch()
        self._shown = [id for id in self._shown if id in batch.supervision.questions]
        if not (words := line.split()) or not self._shown:
            return
        if words[0].upper() in self._shown and len(words) > 1:
            name = words.pop(0)
        elif len(self._shown) == 1:
            name = self._shown[0]
        else:
            raise UserError(f"Several questions are open, so start with one's name: {', '.join(self._shown)}")
        self._shown.remove(answer(self._session, name, words[0], " ".join(words[1:])).id)
