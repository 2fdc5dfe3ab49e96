"""PROMPT.md and STATUS.md."""

import re
from contextlib import suppress

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.strategies import damaged, phrases, saved, seeded, soup, words

from taskplane.tasks.authoring.folders import clean_title, folder_name, render_prompt
from taskplane.tasks.authoring.github_issues import disarm_github_keywords, parse_issue_reference, read_issues
from taskplane.tasks.backlog.repo_routing import RoutingRules, read_routed_task, route_task
from taskplane.tasks.parse.amendments import same_above_amendments, with_amendments_of
from taskplane.tasks.parse.id_references import IdScanner
from taskplane.tasks.parse.markdown import MarkdownDocument, demote_headings, fenced
from taskplane.tasks.parse.prompt import read_prompt
from taskplane.tasks.status_file import progress as status
from taskplane.tasks.task import Step, Task
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick

FOLDER = "tâches/TP-009-x"
ROUTING = RoutingRules(repos=("api", "web", "db"), default_repo="api")
PROMPT = """\
---
agent: shell
---
# Task: TP-009 - {title}

**Size:** L | **Category:** writing
**Role:** réviseur
**Issue:** #12, team/other#3

## Review Level: 2 (plan and code)

## Execution Target

Repo: web

## Segment DAG

Repos:
- api
- web

Edges:
- api -> web

## Dependencies

- **Task:** TP-001 (the schema), données/BIL-002
- TP-003 through TP-005
- Related to TP-007

## File Scope

- `docs/{word}.md` (new)
- src/café.py and src/a.py

Out of scope:

- `old/`

## Steps

### Step 1: {title}

#### Segment: web
- [ ] {title}

#### Segment: api
- [ ] Serve it

### Step 2: Check

- [ ] It works
"""
SAMPLE = PROMPT.format(title="Résumé", word="a")
TASK = read_routed_task(SAMPLE, FOLDER, ROUTING)
STATUS = status.prepare_status(None, TASK, "today")
PHRASES = (
    *(
        "\n# Task: ",
        "TP-009",
        "TP-001",
        "tp_2",
        "…",
        "\n## Dependencies\n",
        "depends on ",
        "\n## File Scope\n",
    ),
    *("a/b.py", "\n## Steps\n", "\n### Step 1: ", "\n### Step 1", "\nStep 2:", "\n**Steps**\n", "Phase 1"),
    *("\n**Size:** ", "\n**Role:** ", "\n**Issue:** ", "\n## Segment DAG\n", "Repos:", "Edges:", "api", "->"),
    *("\n#### Segment: web", "\n**Status:** ", "done", "\n## Notes", "\n## Amendments\n", "\n==="),
)
markdown = soup(*PHRASES)


def reading(text):
    prompt = read_prompt(text, FOLDER)
    routed = route_task(prompt, ROUTING)
    return routed.task, prompt.references, [*prompt.warnings, *routed.warnings, *routed.errors]


@seeded()
@given(phrases, words, st.data())
def test_a_prompt_reads_the_same_however_it_is_saved(read_back, title, word, data):
    text = PROMPT.format(title=title, word=word)
    task, references, problems = clean = reading(text)

    assert (task.title, task.role, task.size, problems) == (title, "réviseur", "L", [])
    assert task.file_scope == (f"docs/{word}.md", "src/café.py", "src/a.py")
    assert [each.area for each in references] == [None, "données", None, None, None]
    assert reading(read_back(data.draw(saved(text)))) == clean


@seeded(50)
@given(st.lists(st.sampled_from([str.upper, str.lower, str.swapcase]), min_size=1))
def test_the_case_of_a_prompts_own_words_makes_no_difference(cases):
    own = r"Task|Size|L\b|Category|writing|Role|Issue|Review Level|Execution Target|Repos?|Segment|DAG|Edges"
    own += r"|Dependencies|TP-00[1-7]|through|Related|File Scope|Out of scope|Steps?|agent|api|web"

    text = re.sub(own, lambda found: cases[found.start() % len(cases)](found[0]), SAMPLE)

    assert reading(text) == reading(SAMPLE)


@seeded(500)
@given(markdown | damaged(SAMPLE))
def test_any_text_is_refused_or_gives_a_task_that_is_safe_to_run(text):
    with suppress(UserError):
        task, references, problems = reading(text)

        assert re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{,80}", task.id)
        assert task.title and not re.search("[\n\0\x1b]", task.title)
        assert task.steps and len({step.key for step in task.steps}) == len(task.steps)
        assert problems or set(task.repos) <= set(ROUTING.repos)
        assert all(1 <= each.line <= len(re.split("[\r\n]", text)) for each in references)


@seeded()
@given(soup("$(touch x)", "#(x)", "../", "-rf", "TP-1", "@{", "~", "\ud800").map(clean_title), markdown)
def test_no_title_or_mission_changes_the_task_or_leaves_its_folder(title, mission):
    assume(title)
    folder = folder_name("TP-009", title)
    task = Task(id="TP-009", title=title, folder=folder, steps=(Step(number=1, name=title, items=(title,)),))

    read = read_prompt(render_prompt(task, mission), folder).task

    assert re.fullmatch(r"TP-009(-[a-z0-9]+)*", folder)
    assert (read.id, read.dependencies, read.file_scope, read.agent) == ("TP-009", (), (), None)
    assert [(step.number, step.scripts) for step in read.steps] == [(1, ())]


@seeded()
@given(st.sets(st.sampled_from(TASK.steps)), st.data())
def test_a_status_reads_the_same_however_it_is_saved(read_back, ticked, data):
    text = STATUS
    for step in ticked:
        text = status.tick_step(text, step, TASK.steps)

    progress = status.read_progress(read_back(data.draw(saved(text))), TASK.steps)

    assert set(progress.unfinished) == set(TASK.steps) - ticked
    assert (progress.ticked, progress.total) == (len(ticked), len(TASK.steps))


@seeded(200)
@given(markdown | damaged(STATUS))
def test_whatever_a_worker_makes_of_its_status_every_step_can_be_ticked(text):
    text = status.prepare_status(text, TASK, "today")
    for step in TASK.steps:
        text = status.tick_step(text, step, TASK.steps)

    assert status.read_progress(text, TASK.steps).unfinished == ()


@seeded()
@given(markdown)
def test_nothing_that_is_logged_counts_as_progress(note):
    text = status.log_action(status.set_field(STATUS, "Current Step", note), "now", note, note)

    assert status.read_progress(text, TASK.steps) == status.read_progress(STATUS, TASK.steps)


@seeded()
@given(damaged(SAMPLE), phrases)
def test_only_amendments_are_taken_from_an_edited_prompt(edited, amendment):
    original = f"{SAMPLE}\n## Amendments\n"

    kept = with_amendments_of(original, f"{edited}\n## Amendments\n\n{amendment}\n")

    assert kept.startswith(SAMPLE) and same_above_amendments(original, kept)


@seeded()
@given(markdown)
def test_fenced_text_holds_no_heading_and_nested_text_no_high_one(text):
    assert [each.title for each in MarkdownDocument(f"# A\n{fenced(text)}\n# B\n").sections] == ["", "A", "B"]
    if not re.search("===|---", text):  # An underlined heading keeps its level.
        assert all(each.level >= 3 for each in MarkdownDocument(demote_headings(text)).sections[1:])


@seeded()
@given(st.integers(1, 900), st.integers(1, 99), st.sampled_from(["…TP-", "..TP-", "–", " through TP-"]))
def test_a_range_holds_every_id_between_its_ends(first, span, joiner):
    (run,) = IdScanner("f").find_groups(f"TP-{first:03}{joiner}{first + span:03}", 1)

    assert [each.id for each in run.references] == [f"TP-{n:03}" for n in range(first, first + span + 1)]
    assert [each.certain for each in run.references] == [True, *[False] * (span - 1), True]


@seeded()
@given(st.permutations(ROUTING.repos), st.permutations(ROUTING.repos))
def test_the_work_follows_the_edges_of_a_dag_however_it_is_listed(listed, order):
    dag = f"## Segment DAG\nRepos: {', '.join(listed)}\nEdges: {' -> '.join(order)}\n"

    assert read_routed_task(f"# TP-009: X\n{dag}", FOLDER, ROUTING).repos == tuple(order)


@seeded()
@given(soup("#12", "a/b#3", "GH-4", "https://github.com/a/b/issues/5", "https://x.test/a/b/issues/6", "and"))
def test_issues_read_back_as_they_are_spelled(value):
    issues = read_issues(value)

    assert read_issues(", ".join(issues)) == issues == list(map(parse_issue_reference, issues))


@seeded()
@given(soup("fixes", "Closes", "#12", "a/b#3", "@", "someone", " "))
def test_a_harmless_title_closes_nothing_and_calls_nobody(title):
    assert not re.search(
        r"(?i)\b(fixes|closes)[\s:]+(a/b)?#\d|(?<!\S)@someone", disarm_github_keywords(title)
    )


def test_a_steps_script_keeps_the_characters_that_prose_would_lose():
    script = 'printf "全角\u3000x\u202f\xad" > cafe\u0301.txt\n\nls'
    text = f"---\nsize: S\n---\n# TP-1 - A\n\n###\u3000Step 1: B\n\n```sh\n{script}\n```\n"

    assert read_prompt(text, "tasks/TP-1").task.steps[0].scripts == (script,)
