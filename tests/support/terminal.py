"""A real terminal for a command: a pane of a second tmux server."""

import itertools
import shlex

from support.project import TASKPLANE, eventually

_NUMBERS = itertools.count()


class Terminal:
    def __init__(self, project, *argv, size=(100, 30)):
        self._project, self._name = project, f"terminal-{next(_NUMBERS)}"
        width, height = map(str, size)
        start = ["new-session", "-d", "-s", self._name, "-x", width, "-y", height, "--", *argv]
        resize = ["resize-window", "-x", width, "-y", height]  # tmux 3.2 starts at 80 by 24 all the same.
        project.tmux("-u", "-f", "/dev/null", *start, ";", *resize, socket="outer")

    def tmux(self, command, *arguments):
        return self._project.tmux("-u", command, "-t", f"={self._name}:", *arguments, socket="outer")

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def shows(self, *texts, without=()):
        """The screen, once it fits."""

        def fits():
            self._last = screen = self.screen()
            return all(text in screen for text in texts) and not any(text in screen for text in without)

        try:
            eventually(fits)
        finally:
            print(self._last)
        return self._last

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def press(self, *keys):
        for key in keys:  # One by one, or a tmux in the terminal would take them for a paste.
            self.keys(key)

    def await_end(self):
        eventually(lambda: f"{self._name}:" not in self._project.tmux("list-sessions", socket="outer"))


class Pane(Terminal):
    """`taskplane` in 80 columns. Then its exit code is shown, and whether the terminal echoes."""

    def __init__(self, project, *arguments, height=24, variables=()):
        command = shlex.join(["env", *variables, *TASKPLANE, *arguments])
        script = f'trap : INT; {command}; echo "exit $?"; stty -a | grep -o " -*echo "; exec sleep 600'
        super().__init__(project, "sh", "-c", script, size=(80, height))
