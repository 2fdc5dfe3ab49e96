import itertools

import pytest
from support.project import TASKPLANE, Project, eventually


class Terminal:
    """A pane of a second server, in which a real tmux client runs."""

    def __init__(self, project, name, argv, size):
        self._project, self._name = project, name
        width, height = map(str, size)
        project.tmux("new-session", "-d", "-s", name, "-x", width, "-y", height, "--", *argv, socket="outer")

    def tmux(self, command, *arguments):
        return self._project.tmux(command, "-t", f"={self._name}:", *arguments, socket="outer")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, *texts, without=()):
        def fits():
            self._last = screen = self.screen()
            return all(text in screen for text in texts) and not any(text in screen for text in without)

        try:
            eventually(fits, 30)
        finally:
            print(self._last)
        return self._last

    def press(self, *keys):
        for key in keys:  # One by one, or tmux would take them for a paste.
            self.tmux("send-keys", key)

    def await_end(self):
        eventually(lambda: self._name not in self._project.tmux("list-sessions", socket="outer"))


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path.resolve(), "my pröject #1.a:b $x 'q';")
    yield project
    project.close()


@pytest.fixture
def terminal(project):
    numbers = itertools.count()
    return lambda *argv, size=(100, 30): Terminal(project, f"terminal-{next(numbers)}", argv, size)


@pytest.fixture
def attach(terminal):
    return lambda *target, **options: terminal(*TASKPLANE, "attach", *target, **options)
