"""`taskplane diagnostics` with the real tsc, mypy and pyright."""

import pytest

WRONG_TS = '// A count.\nexport const count: number = "one";\n'
RIGHT_TS = "export const count: number = 1;\n"
WRONG_PY = '# A count.\ncount: int = "one"\n'
either_tsc = pytest.mark.parametrize("tsc", ["tsc5", "tsc7"])


@either_tsc
def test_tsc_gives_file_line_and_code_from_any_subfolder(project, tsc):
    project.install(tsc)
    project.tsconfig(options={"incremental": True, "pretty": True})
    project.write("src/día (1).ts", WRONG_TS)

    assert project.diagnose(code=1, cwd=project.root / "src") == {
        "success": False,
        "errorCount": 1,
        "warningCount": 0,
        "summary": "tsc: 1 error, 0 warnings",
        "tools": ["tsc"],
        "diagnostics": [
            {
                "file": "src/día (1).ts",
                "line": 2,
                "column": 14,
                "severity": "error",
                "code": "TS2322",
                "message": "Type 'string' is not assignable to type 'number'.",
                "tool": "tsc",
            }
        ],
        "unchecked": [],
    }


@either_tsc
def test_references_are_followed_and_what_is_out_of_reach_is_named(project, tsc):
    project.install(tsc)
    project.tsconfig(files=[], references=[{"path": "app"}])
    project.tsconfig("app/tsconfig.json", references=[{"path": "../lib"}])
    project.tsconfig("lib/tsconfig.json", {"composite": True})
    project.tsconfig("stray/tsconfig.json")
    project.write("app/main.ts", 'export { count } from "../lib/count";\n')
    project.write("lib/count.ts", WRONG_TS)
    project.write("stray/other.ts", WRONG_TS)

    found = project.diagnose(code=1)

    assert [each["file"] for each in found["diagnostics"]] == ["lib/count.ts"]
    assert found["summary"] == "tsc: 1 error, 0 warnings; not all was checked"
    assert found["unchecked"] == [
        "stray/tsconfig.json is left out by tsconfig.json",
        "app/main.ts imports from a project that is not built",
    ]


def test_clean_code_passes(project):
    project.install("tsc7")
    project.tsconfig()
    project.write("a.ts", RIGHT_TS)

    assert project.run("diagnostics") == "tsc: 0 errors, 0 warnings\n"


def test_a_faulty_tsconfig_is_an_error_with_its_line(project):
    project.install("tsc7")
    project.tsconfig(options={"strikt": True})
    project.write("a.ts", RIGHT_TS)

    assert [place[:2] for place in project.places()] == [("tsconfig.json", 1)]


def test_a_named_folder_is_checked_alone_with_the_tools_above_it(project):
    project.install("tsc7")
    for folder in ("one", "two"):
        project.tsconfig(f"{folder}/tsconfig.json")
        project.write(f"{folder}/a.ts", WRONG_TS)

    assert project.places("two") == [("two/a.ts", 2, "TS2322")]


def test_mypy_and_pyright_both_run_where_both_are_set_up(project):
    project.install("mypy", "pyright")
    project.write("back/pyproject.toml", "[tool.mypy]\npretty = true\n[tool.pyright]\n")
    project.write("back/a.py", WRONG_PY + "count + 1\nreveal_type(count)\n")

    found = project.diagnose(code=1)

    assert found["summary"] == "mypy, pyright: 2 errors, 1 warning"
    assert [(each["file"], each["line"], each["column"], each["code"]) for each in found["diagnostics"]] == [
        ("back/a.py", 2, 14, "assignment"),
        ("back/a.py", 2, 14, "reportAssignmentType"),
        ("back/a.py", 3, 1, "reportUnusedExpression"),
    ]


@pytest.mark.parametrize(
    ("tool", "config", "text"),
    [
        ("tsc5", "tsconfig.json", '{"extends": "./base.json", "files": []}'),
        ("mypy", "mypy.ini", "[mypy]\n"),
        ("pyright", "pyrightconfig.json", "{}"),
    ],
)
def test_a_checker_that_finds_no_file_does_not_pass(project, tool, config, text):
    project.install(tool)
    project.write("base.json", "{}")
    project.write(config, text)

    assert project.diagnose(code=2)["error"].startswith(tool.rstrip("5"))


def test_with_no_tool_nothing_was_checked(project):
    project.tsconfig()
    project.write("a.ts", WRONG_TS)

    assert project.diagnose(code=2)["error"].splitlines() == [
        "nothing was checked",
        "  tsc is not installed, but tsconfig.json asks for it",
        "  there is no language server for .ts files",
    ]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("echo 'No module named mypy' >&2; exit 1", "status 1 and gave no full report\n  No module named"),
        ("echo 'a.py:1: error: The first of many'; kill -9 $$", "status -9 and gave no full report"),
        ("sleep 600 & sleep 600", "gave no answer in 0.01 minutes"),
    ],
)
def test_a_checker_that_crashes_or_hangs_gives_no_verdict(project, script, complaint):
    project.configure(merge={"timeoutMinutes": 0.01})
    project.write("mypy.ini", "")
    project.program("mypy", script)

    assert complaint in project.diagnose(code=2)["error"]


def test_what_a_tool_says_cannot_drive_the_terminal_or_show_a_secret(project):
    project.env["API_TOKEN"] = "not-for-the-log"
    project.write("mypy.ini", "")
    project.program("mypy", r"printf '\033[2Ja.py:1:2: error: \033]0;x\007%s  [misc]\n' $API_TOKEN; exit 1")

    assert project.run("diagnostics", code=1).splitlines() == [
        "a.py:1:2: error misc: [redacted]",
        "mypy: 1 error, 0 warnings",
    ]


def test_an_unknown_strategy_is_refused(project):
    assert "auto" in project.run("diagnostics", "--strategy", "guess", code=2)


def test_a_workspace_is_checked_whole_but_a_lane_alone(workspace):
    workspace.install("tsc7", into="web")
    workspace.tsconfig("web/tsconfig.json")
    workspace.write("web/a.ts", WRONG_TS)
    workspace.write("api/main.go", "package main\n")
    workspace.commit()
    lane = workspace.root / ".worktrees/batch/lane-1/web"
    workspace.git("-C", "web", "worktree", "add", "--detach", lane)
    (lane / "a.ts").rename(lane / "b.ts")

    found = workspace.diagnose(code=1, cwd=workspace.root / "plans")

    assert [each["file"] for each in found["diagnostics"]] == ["web/a.ts"]
    assert found["unchecked"] == ["api: there is no language server for .go files"]
    assert workspace.places(cwd=lane) == [("web/b.ts", 2, "TS2322")]
