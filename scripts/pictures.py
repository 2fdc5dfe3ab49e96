"""Take the README's pictures of `taskplane demo`, held still in the last steps of its second wave."""

import io
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser
from rich.console import Console
from rich.terminal_theme import DIMMED_MONOKAI
from rich.text import Text
from support.browser import Dashboard, chromium
from support.project import TASKPLANE, Project, eventually

# The demo's tasks write their files with `cat`.
HOLDING_CAT = f"""
case $TASKPLANE_TASK_ID in TP-004 | TP-005)
    grep -qF '[x]' "$TASKPLANE_TASK_DIR/STATUS.md" && touch "$CONTROL/holding-$TASKPLANE_TASK_ID" && sleep 600
esac
exec {shutil.which("cat")} "$@"
"""
AS_IF_OUTSIDE_TMUX = ("env", "-u", "TMUX", "TERM=xterm-256color")
FRAME = """<pre style="width: fit-content; margin: 0; padding: 16px; font: 14px/1.25 monospace;
color: {foreground}; background: {background}">{code}</pre>"""


def open_terminal(project: Project, name: str, size: tuple[int, int], *arguments: str) -> None:
    width, height = map(str, size)
    session = ("new-session", "-d", "-s", name, "-x", width, "-y", height)
    project.tmux("-u", *session, *AS_IF_OUTSIDE_TMUX, *TASKPLANE, *arguments, socket="outer")


def picture_terminal(project: Project, browser: Browser, path: Path, phrases: list[str]) -> None:
    def screen() -> str:
        return project.tmux("capture-pane", "-peN", "-t", path.stem, socket="outer")

    eventually(lambda: all(each in screen() for each in phrases))
    console = Console(record=True, file=io.StringIO(), width=200)
    # Rich draws reversed text in the wrong colour.
    console.print(Text.from_ansi(screen().replace("\x1b[1;7m", "\x1b[1m").rstrip("\n")))
    page = browser.new_page(device_scale_factor=2)
    page.set_content(console.export_html(theme=DIMMED_MONOKAI, code_format=FRAME, inline_styles=True))
    page.locator("pre").screenshot(path=path)


def picture_dashboard(dashboard: Dashboard, browser: Browser, path: Path) -> None:
    page = browser.new_page(viewport={"width": 1200, "height": 600}, device_scale_factor=1.5)
    page.goto(dashboard.url)
    page.locator(".graph path").first.wait_for(state="attached")
    page.screenshot(path=path, full_page=True)
    dashboard.close()


def take_pictures(project: Project, browser: Browser, folder: Path) -> None:
    project.program("cat", HOLDING_CAT)
    open_terminal(project, "terminal", (80, 21), "demo")
    project.await_holding("TP-004", "TP-005")
    (demo,) = project.scratch.glob("taskplane-demo-*")
    open_terminal(project, "tmux", (120, 24), "attach", "-C", str(demo))
    picture_terminal(project, browser, folder / "tmux.png", ["· TP-004", "· TP-005", "· idle"])
    picture_dashboard(Dashboard(demo, project.env), browser, folder / "dashboard.png")
    picture_terminal(project, browser, folder / "terminal.png", ["1/2 items"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        project = Project(Path(scratch))
        try:
            take_pictures(project, browser, Path(sys.argv[1]))
        finally:
            project.close()
