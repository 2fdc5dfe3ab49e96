"""`taskplane diagnostics` with real language servers, and with one that misbehaves."""

import sys
from pathlib import Path

import pytest

SCRIPTED = (sys.executable, str(Path(__file__).with_name("scripted_server.py")))


@pytest.mark.parametrize(
    ("tools", "server"),
    [(["tsc5", "typescript-language-server"], "typescript-language-server"), (["tsc7"], "tsc --lsp")],
)
@pytest.mark.real_exec
def test_a_typescript_server_finds_an_error_across_files(project, tools, server):
    project.install(*tools)
    project.tsconfig()
    project.write("src/name.ts", 'export const name = "one";\n')
    project.write("src/[día] @1.ts", 'import { name } from "./name";\nexport const count: number = name;\n')
    project.write("node_modules/other/index.ts", "not ours (\n")

    found = project.diagnose("--strategy", "lsp", code=1)

    assert found["summary"] == f"{server}: 1 error, 0 warnings"
    assert [(each["file"], each["line"], each["column"], each["code"]) for each in found["diagnostics"]] == [
        ("src/[día] @1.ts", 2, 14, "2322")
    ]


def test_with_no_checker_set_up_a_server_stands_in(project):
    project.install("pyright-langserver")
    project.write("right.py", "count = 1\n")
    project.write("wrong.py", "from right import count\n\nname: str = count\n")

    found = project.diagnose(code=1)

    assert found["summary"] == "pyright-langserver: 1 error, 0 warnings"
    assert [(each["file"], each["line"], each["code"]) for each in found["diagnostics"]] == [
        ("wrong.py", 3, "reportAssignmentType")
    ]
    assert "there is no config for tsc" in project.diagnose("--strategy", "tsc", code=2)["error"]


def test_a_configured_server_sees_every_file_and_its_warnings_pass(project):
    project.install("ruff", "pyright-langserver")
    project.serve("ruff", "server")
    for number in range(250):
        project.write(f"m{number}.py", "import os\n")

    found = project.diagnose(code=0)

    assert found["summary"] == "own: 0 errors, 250 warnings"
    assert {each["code"] for each in found["diagnostics"]} == {"F401"}


@pytest.mark.parametrize(
    ("command", "minutes", "complaint"),
    [
        ((*SCRIPTED, "dies"), 1, "own exited with status 1\n  out of memory"),
        ((*SCRIPTED, "garbles"), 1, "own failed: "),
        ((*SCRIPTED, "refuses"), 1, "no project"),
        (("sh", "-c", "echo no such flag >&2"), 1, "own exited with status 0\n  no such flag"),
        (("sh", "-c", "sleep 600 & sleep 600"), 0.01, "own gave no answer in 0.01 minutes"),
        (("./absent",), 1, "./absent, the language server own, is not installed"),
    ],
    ids=["dies", "garbles", "refuses", "never starts", "hangs", "absent"],
)
def test_a_broken_server_gives_no_verdict(project, command, minutes, complaint):
    project.serve(*command, minutes=minutes)
    project.write("a.py", "")

    assert complaint in project.diagnose(code=2)["error"]


def test_a_busy_server_is_waited_for_and_a_file_that_it_skips_is_named(project):
    project.serve(*SCRIPTED, "is-slow")
    project.write("a.py", "")
    project.write("b.py", "")

    assert project.run("diagnostics", code=1).splitlines() == [
        "a.py:1:1: error: Late",
        "  b.py:1: forged",
        "own: 1 error, 0 warnings; not all was checked",
        "warning: own did not report on b.py",
    ]
