"""Who works on a task of each kind, as `orch-plan` shows it."""

import pytest
from support import fixtures

pytestmark = pytest.mark.quick
project = fixtures.in_process_project

TIERS = {"low": {"model": "haiku"}, "medium": {"agent": "codex", "model": "mini"}, "high": {"model": "opus"}}
BRAIN, DB = "**Category:** ultrabrain", "**Role:** db"


@pytest.fixture
def plan(project):
    for name in ("claude", "codex", "pi"):
        project.install(name)
    project.write(".pi/agents/db.md", "Mind the locks.")

    def plan(header, *options, title="Job", detection="capped", **config):
        project.configure({"categories": {"tiers": TIERS, "detection": detection}, **config})
        project.write("taskplane-tasks/TP-1/PROMPT.md", f"# Task: TP-1 - {title}\n\n{header}\n")
        return project.run("orch-plan", "--json", *options).json["tasks"][0]["delegation"]

    return plan


def pick(choice, *names):
    return tuple(choice[name] for name in names)


@pytest.mark.parametrize(
    ("category", "expected"),
    [
        ("visual-engineering", ("high", "opus", "high", 10_000, 0.7)),
        ("ultrabrain", ("high", "opus", "high", 32_000, 0.3)),
        ("artistry", ("medium", "mini", "medium", 5000, 0.9)),
        ("quick", ("low", "haiku", "low", 1000, 0.1)),
        ("writing", ("medium", "mini", "medium", 5000, 0.5)),
        ("unspecified-low", ("low", "haiku", "low", 1000, 0.3)),
        ("unspecified-high", ("high", "opus", "high", 10_000, 0.5)),
    ],
)
def test_a_stated_category_wins_over_the_wording(plan, category, expected):
    choice = plan(f"**Category:** {category}", title="Fix a trivial typo")
    assert pick(choice, "category", "source") == (category, "stated")
    assert pick(choice, "tier", "model", "thinking", "thinkingTokens", "temperature") == expected


@pytest.mark.parametrize(
    ("title", "text", "category"),
    [
        ("Design a beautiful dashboard with responsive layout", "", "visual-engineering"),
        ("Debug race condition in payment processor", "", "ultrabrain"),
        ("Update the README", "## Mission\n\nAdd two tutorials.", "writing"),
        ("Update the README and the READMEs", "", "unspecified-high"),
        ("Debug the deadlock in the dashboard layout", "", "unspecified-high"),
        (
            "Job",
            "## Mission\n\nMove `layout` to dashboard.css.\n\n## Notes\n\nDocs, README",
            "unspecified-high",
        ),
        ("Job", "**Size:** S", "unspecified-low"),
    ],
)
def test_detection_needs_two_keywords_and_a_clear_winner(plan, title, text, category):
    assert plan(text, title=title)["category"] == category


@pytest.mark.parametrize(
    ("detection", "expected"),
    [
        ("capped", ("ultrabrain", "mini", None)),
        ("full", ("ultrabrain", "opus", "high")),
        ("off", (None, None, None)),
    ],
)
def test_a_guess_raises_the_bill_only_on_request(plan, detection, expected):
    choice = plan("", title="Debug a deadlock", detection=detection)
    assert pick(choice, "category", "model", "thinking") == expected


@pytest.mark.parametrize(
    ("header", "options", "config", "expected"),
    [
        (BRAIN, [], {"taskRunner": {"worker": {"model": "own"}}}, ("claude", "own", "high")),
        (
            "**Category:** writing",
            [],
            {"taskRunner": {"worker": {"model": "own"}}},
            ("claude", "own", "medium"),
        ),
        (BRAIN, [], {"taskRunner": {"worker": {"thinking": "off"}}}, ("claude", "opus", "off")),
        (f"{BRAIN}\n{DB}", [], {"roles": {"db": {"model": "own"}}}, ("claude", "own", "high")),
        (f"{BRAIN}\n{DB}", [], {"roles": {"db": {"agent": "pi"}}}, ("pi", None, "high")),
        (f"{BRAIN}\n{DB}", [], {}, ("claude", "opus", "high")),
        (f"{BRAIN}\n**Agent:** pi", [], {}, ("pi", None, "high")),
        (BRAIN, ["--agent", "pi"], {}, ("pi", None, "high")),
    ],
)
def test_an_explicit_choice_wins_over_the_tier(plan, header, options, config, expected):
    assert pick(plan(header, *options, **config), "agent", "model", "thinking") == expected


@pytest.mark.parametrize(
    "header",
    [
        "**Category**: Visual Engineering\n**Role**: DB",
        "- category: `visual_engineering` (it is all CSS)\n- role: db.md",
        "**Size:** S | **Category:** visual-engineering | **Role:** db",
        "| Category | visual-engineering |\n|---|---|\n| Role | db |",
        "**Category:**\xa0visual–engineering \r\n**Role:** “db”\r\n",
    ],
)
def test_the_lines_are_read_as_people_type_them(plan, header):
    assert pick(plan(header), "category", "role") == ("visual-engineering", "db")


def test_the_plan_gives_its_reasons_and_names_what_is_wrong(project, plan):
    plan(f"{BRAIN}\n{DB}")
    project.write("taskplane-tasks/TP-2/PROMPT.md", "# Task: TP-2 - README guide\n\n**Category:** writting\n")
    project.write("taskplane-tasks/TP-3/PROMPT.md", "# Task: TP-3 - Job\n\n**Agent:** nobody\n")
    result = project.run("orch-plan")
    shown = " ".join(result.out.split())
    assert "TP-1: claude (opus) as db, thinking high, high tier, category ultrabrain" in shown
    assert "TP-2: codex (mini), medium tier, category writing (from: readme, guide)" in shown
    assert "there is no agent named nobody" in shown
    assert 'PROMPT.md:3: "writting" is not a category, and is ignored; the nearest is writing' in result.err

    project.write("taskplane-tasks/TP-3/PROMPT.md", "# Task: TP-3 - Job\n\n**Role:** dba\n")
    result = project.run("orch-plan")
    assert result.code == 2 and "TP-3/PROMPT.md:3: there is no role dba" in result.err
