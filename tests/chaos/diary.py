"""What the scripted agents say that they did. Taskplane has no hand in it."""

from typing import NamedTuple

_WORK = {"starts", "wrote", "mends", "clashes", "balks", "asks"}


class Entry(NamedTuple):
    role: str
    task: str
    call: str
    verb: str
    words: list[str]


class Call(NamedTuple):
    role: str
    task: str
    verbs: set[str]

    @property
    def was_cut_short(self):
        return "ended" not in self.verbs

    @property
    def was_idle(self):
        """A worker that found nothing left to do."""
        return self.role == "worker" and not self.was_cut_short and not self.verbs & _WORK


def read_diary(project):
    path = project.control / "diary"
    lines = path.read_text().splitlines() if path.exists() else []
    return [Entry(*words[:4], words[4:]) for words in map(str.split, lines)]


def calls_in(diary):
    calls, latest = [], {}
    for entry in diary:
        if entry.verb == "began":
            calls.append(Call(entry.role, entry.task, set()))
            latest[entry.call] = calls[-1]
        latest[entry.call].verbs.add(entry.verb)
    return calls
