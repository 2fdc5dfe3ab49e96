"""`diagnose` from a thread, on a worktree, with an environment and a way to cancel."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from taskplane.diagnostics.codebase import Codebase, ToolError
from taskplane.diagnostics.diagnosis import diagnose
from taskplane.settings.models.features import LanguageServerSettings


class Cancelled(RuntimeError):
    pass


def diagnose_worktree(project, strategy, servers=None, **options):
    project.commit()
    project.git("worktree", "add", "--detach", folder := project.scratch / "elsewhere")
    (link := project.scratch / "link").symlink_to(folder)
    codebase = Codebase(".", project.root, link, 1, environment=project.env, **options)
    with ThreadPoolExecutor() as threads:
        return threads.submit(diagnose, [codebase], strategy, servers or {}).result()


@pytest.mark.parametrize(("strategy", "into"), [("tsc", "web"), ("lsp", ".")])
def test_the_checkout_lends_its_tools(project, strategy, into):
    project.install("tsc7", into=into)
    project.tsconfig("web/tsconfig.json")
    project.write("web/a.ts", 'export const count: number = "one";\n')

    found = diagnose_worktree(project, strategy)

    assert [(each.file, each.line) for each in found.diagnostics] == [("web/a.ts", 1)]


@pytest.mark.parametrize("strategy", ["tsc", "lsp"])
def test_poll_ends_a_tool_and_all_that_it_started(project, strategy):
    project.write("mypy.ini", "")
    project.write("a.py", "")
    project.program("mypy", 'sleep 600 & : > "$CONTROL/started"; wait')
    servers = {"own": LanguageServerSettings(command=("mypy",), languages={".py": "python"})}

    def poll():
        if (project.control / "started").exists():
            raise Cancelled

    with pytest.raises(Cancelled):
        diagnose_worktree(project, strategy, servers, poll=poll)
    assert not project.command_lines()


def test_a_server_that_outlives_its_helper_gives_no_verdict(project):
    project.install("tsc5", "typescript-language-server")
    project.write("a.ts", "export const count = 1;\n")

    def kill_the_helper_at_work():
        for process in project.processes():
            with suppress(psutil.Error):
                if "tsserver.js" in " ".join(process.cmdline()) and process.cpu_times().user > 0.2:
                    process.kill()

    with pytest.raises(ToolError, match="SIGKILL"):
        diagnose_worktree(project, "lsp", poll=kill_the_helper_at_work)


def test_where_no_tool_ran_the_summary_counts_nothing(project):
    assert diagnose_worktree(project, "auto").summary == "nothing was checked"
