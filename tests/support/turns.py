"""What each simulated agent does when it is called, and a record of the calls."""

from collections import defaultdict, namedtuple

from taskplane.runner.attempt_context import AttemptAborted

WORK = None  # A worker's usual turn: see `simulated_lanes.usual_files`.
CRASH = AttemptAborted("crashed", "scripted exited with status 1")
NO_ANSWER = AttemptAborted("gave_up", "It was asked twice, and there was no JSON answer.")

Call = namedtuple("Call", "role subject prompt running")


def question(text):
    return AttemptAborted.asking(text)


class Scripts:
    """Turns are kept by role and subject, which is a goal or a task's ID. The last turn is repeated.

    A turn is an answer, a worker's files, or a `AttemptAborted`. It may also be a function that returns one
    of these, for a test that acts or looks while the agent runs.
    """

    def __init__(self, running):
        self._turns, self._running = defaultdict(dict), running
        self.calls = []

    def add(self, role, subject, turns):
        """From its next call on."""
        taken = len(self.calls_of(role, subject))
        self._turns[role, subject] |= dict(enumerate(turns, taken + 1))

    def take(self, role, subject, prompt, default):
        self.calls.append(Call(role, subject, prompt, self._running()))
        turns, number = self._turns[role, subject], len(self.calls_of(role, subject))
        turn = turns.get(max((each for each in turns if each <= number), default=None), default)
        if callable(turn):
            turn = turn()
        if isinstance(turn, AttemptAborted):
            raise turn
        return turn

    def calls_of(self, role, subject):
        return [each for each in self.calls if (each.role, each.subject) == (role, subject)]
