"""A real terminal for a command: a pane of a tmux server of its own."""

import shlex

from support.project import TASKPLANE, eventually


class Pane:
    def __init__(self, project, *arguments, height=24, variables=()):
        self._project = project
        command = shlex.join(["env", *variables, *TASKPLANE, *arguments])
        script = f'trap : INT; {command}; echo "exit $?"; stty -a | grep -o " -*echo "; exec sleep 600'
        self._tmux("-f", "/dev/null", "new-session", "-d", "-x", "80", "-y", str(height), "sh", "-c", script)

    def screen(self, *options):
        return self._tmux("capture-pane", "-p", *options)

    def shows(self, *phrases):
        """The screen, once it has them all."""

        def look():
            screen = self.screen()
            return all(each in screen for each in phrases) and screen

        return eventually(look)

    def keys(self, *keys):
        self._tmux("send-keys", *keys)

    def _tmux(self, *arguments):
        return self._project.tmux("-u", *arguments, socket="outer")
