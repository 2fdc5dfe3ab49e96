"""Which repository a task, and each piece of its steps, works in."""

import pytest

from taskplane.tasks.backlog.repo_routing import RoutingRules, read_routed_task, route_task
from taskplane.tasks.parse.prompt import read_prompt
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick

FOLDER = "plans/tasks/TP-1-x"
ROUTING = RoutingRules(repos=("plans", "api", "web", "docs"), default_repo="plans")
STRICT = ROUTING.model_copy(update={"strict": True})
TITLE = "# Task: TP-1 - Work\n"
TARGET = "## Execution Target\nRepo: api\n"
DAG = "## Segment DAG\nRepos:\n- web\n- api\nEdges:\n- api -> web\n"


def routed(text: str, routing: RoutingRules | None = ROUTING) -> Task:
    return read_routed_task(TITLE + text, FOLDER, routing)


def warnings(text: str, routing: RoutingRules | None = ROUTING) -> list[str]:
    found = route_task(read_prompt(TITLE + text, FOLDER), routing).warnings
    return [f"{warning.line}: {warning.message}" for warning in found]


def steps(*outlines: str) -> str:
    """In each outline, `@api` is a marker and any other word is a box."""
    rows = ["## Steps"]
    for number, outline in enumerate(outlines, 1):
        rows.append(f"### Step {number}: Work")
        rows += [
            f"#### Segment: {word[1:]}" if word[0] == "@" else f"- [ ] {word}" for word in outline.split()
        ]
    return "\n".join(rows) + "\n"


def pieces(text: str) -> list[str]:
    return [f"{step.number} {step.repo} {'+'.join(step.items)}" for step in routed(text).steps]


@pytest.mark.parametrize(
    "text",
    [
        TARGET,
        "## Execution Target\r\n\r\n**Repo:** `API`\r\n",
        "## execution target\n**Workspace**: api (the backend)",
        "## 🎯 Execution Target\n- Repo: **api** since it has the schema",
        "## Execution Target\n**Repo: api** — see below",
        "## Execution Target\nRepository: api.",
        "## Execution Target: api",
        "## Execution Target\n`api`",
        "**Execution Target**\nRepo: api",
        "**Repo:** api",
        f"**Repo:** web\n{TARGET}",
        "**Repo:** api\n## Execution Target\nRepo: <id>",
    ],
)
def test_ways_to_write_the_target(text: str) -> None:
    task = routed(text, STRICT)
    assert (task.repo, task.repos) == ("api", ("api",))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("## Environment\n- **Workspace:** api", None),
        (f"```\n{TARGET}**Repo:** api\n```", None),
        ("## Execution Target\nRepo: my_api", '3: "my_api" is not a repository ID'),
        ("**Workspace:** Project root", '2: "project root" is not a repository ID'),
        ("## Execution Target\nWherever it fits", "2: the Execution Target has no line"),
        ("## Segment DAG\nNone", "2: the Segment DAG lists nothing"),
        ("#### Segment: api\n" + steps("a"), "2: this segment is in no step"),
        (steps("a @api"), "5: the segment api has no checklist items"),
        (steps("@api"), "4: the segment api has no checklist items"),
        (steps("a") + "```\n#### Segment: api\n```\n#### Segment-level tests\n- [ ] b", None),
    ],
)
def test_what_names_no_repository(text: str, warning: str | None) -> None:
    assert routed(text).repos == ("plans",)
    assert [found[: len(warning or found)] for found in warnings(text)] == ([warning] if warning else [])


def test_the_order_of_routing() -> None:
    scope = "## File Scope\n- `api/a.py`\n- `docs/a.md`\n- `docs/b/`\n- `api-v2/a.py`\n- `api-v2/b.py`\n"
    by_area = ROUTING.model_copy(update={"area_repos": {"plans/tasks": "web", "plans": "docs"}})

    assert routed(TARGET + scope, by_area).repo == "api"
    assert routed(scope, by_area).repo == "web"
    assert routed(scope + DAG).repo == "docs"
    assert routed(DAG).repo == "api"
    assert routed("").repo == "plans"
    with pytest.raises(UserError, match=r"PROMPT\.md:1: routing is strict, and TP-1 has no target"):
        routed(scope + DAG, by_area.model_copy(update={"strict": True}))
    with pytest.raises(UserError, match=r"repoId of its area: .* \"wbe\" \(did you mean web\?\)"):
        routed("", ROUTING.model_copy(update={"area_repos": {"plans/tasks": "wbe"}}))


@pytest.mark.parametrize(
    "marker",
    [
        "#### Segment: web",
        "####Segment:WEB",
        "##### **Segment:** `web` for the page",
        "#### Segment 2 — web (the page)",
        "#### Segment `web`",
        "**Segment: web**",
        "**Segment:** web - the page",
    ],
)
@pytest.mark.parametrize("heading", ["### Step 1: Work", "## Mission"])
def test_ways_to_write_a_marker(heading: str, marker: str) -> None:
    text = f"{TARGET}{heading}\n- [ ] a\n```sh\none\n```\n{marker}\n- [ ] b\n  wraps\n```sh\ntwo\n```\n"
    assert [(step.repo, step.items, step.scripts) for step in routed(text).steps] == [
        ("api", ("a",), ("one",)),
        ("web", ("b wraps",), ("two",)),
    ]


def test_without_a_dag_the_written_order_holds() -> None:
    text = TARGET + steps("a @web b", "c @web d @api e", "f")

    assert pieces(text) == ["1 api a", "1 web b", "2 web d", "2 api c+e", "3 api f"]
    assert [segment.id for segment in routed(text).segments] == ["TP-1::api", "TP-1::web", "TP-1::api::2"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            DAG + steps("a", "@web b @api c", "d", "@web e @api f", "g"),
            ["1 api a", "2 api c", "3 api d", "4 api f", "2 web b", "4 web e", "5 api g"],
        ),
        (
            "**Repo:** docs\n" + DAG + steps("a", "@web b", "c @api d", "e"),
            ["1 docs a", "3 docs c", "3 api d", "2 web b", "4 docs e"],
        ),
        (DAG + steps("a", "b"), ["1 api a", "3 web Do this task's work in web", "2 api b"]),
        (DAG + steps("a"), ["1 api a", "2 web Do this task's work in web"]),
        (
            "**Repo:** web\n" + DAG + steps("a", "b"),
            ["3 api Do this task's work in api", "1 web a", "2 web b"],
        ),
    ],
)
def test_a_dag_finishes_one_repository_before_the_next(text: str, expected: list[str]) -> None:
    assert pieces(text) == expected


@pytest.mark.parametrize(
    "dag",
    [
        "Repos:\n- web\n- api\n- docs\n\nEdges:\n- api -> web\n\n---",
        "**Repos:**\r\n* `Web` (page, menu)\r\n* **api** — first\r\n* docs: last\r\n"
        "**Edges:**\r\n* `api`→`web`",
        "Repos: web, api, docs\nEdges: api --> web -> docs",
        "### Repos\n1. api\n2. web\n3. docs\n### Edges\n- none",
        "<!-- the order -->\nEdges:\n- web->docs\nRepos:\n- api\n- docs\n- web",
    ],
)
def test_ways_to_write_a_dag(dag: str) -> None:
    assert routed(f"## Segment DAG\n{dag}\n### Step 1: Work\n- [ ] a").repos == ("api", "web", "docs")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("## Execution Target\nRepo: apii", '3: the workspace has no repository "apii" (did you mean api?)'),
        (steps("@shop a"), '4: the workspace has no repository "shop"; it has plans, api, web, docs'),
        (steps("@my_shop a"), '4: the workspace has no repository "my_shop"'),
        ("## Segment DAG\nRepos:\n- api\n- wbe", '5: the workspace has no repository "wbe"'),
        (steps("@api a @web b @api c"), "8: step 1 has two segments for api"),
        (DAG + steps("@docs a"), "10: docs has a segment, but is not in the Segment DAG"),
        (DAG + "- web -> docs", "8: docs is in an edge, but not under `Repos:`"),
        (DAG + "- web -> web", "8: the Segment DAG has a cycle: web -> web"),
        (DAG + "- web -> api", "8: the Segment DAG has a cycle: web -> api -> web"),
        (DAG + "- api before web", '8: cannot read "api before web"'),
        (DAG + "- web", '8: cannot read "web"'),
    ],
)
def test_a_fault_is_fatal_only_in_a_workspace(text: str, fault: str) -> None:
    with pytest.raises(UserError) as caught:
        routed(text)
    [message] = str(caught.value).splitlines()
    assert message.startswith(f"{FOLDER}/PROMPT.md:{fault}")
    assert routed(text, None).repos == (".",)


def test_outside_a_workspace_steps_stay_whole() -> None:
    text = DAG + steps("a @web b @api") + "**Repo:** web\n"

    assert [step.items for step in routed(text, None).steps] == [("a", "b")]
    assert warnings(text, None) == []
    assert warnings(TARGET + text, None) == [
        "3: the target api has no effect, as this project is not a workspace"
    ]


@pytest.mark.parametrize(
    "line",
    [
        "#### Segment web",
        "Segment: web",
        "- Segment: web",
        "#### Segmnet: web",
        "#### Repo: web",
        "#### Segment: api, web",
        "**Size:** S | **Repo:** web",
        "**Repo:** api, web",
    ],
)
def test_a_line_that_only_looks_as_if_it_placed_work_gives_a_warning(line):
    (warning,) = warnings(f"### Step 1: Work\n{line}\n- [ ] Box\n")
    assert warning.startswith("3: this line puts no work in web")


def dag_errors(count: int, edges: list[str]) -> list[str]:
    repos = [f"- r{number}" for number in range(count)]
    text = "\n".join([TITLE, "## Segment DAG", "Repos:", *repos, "Edges:", *(f"- {edge}" for edge in edges)])
    return [error.message for error in read_prompt(text, FOLDER).repo_targets.dag.errors]


def test_a_cycle_is_found_behind_a_long_chain() -> None:
    chain = [f"r{number + 1} -> r{number}" for number in range(9999)]
    assert dag_errors(10_000, chain) == []
    assert dag_errors(10_000, [*chain, "r9999 -> r9999"]) == ["the Segment DAG has a cycle: r9999 -> r9999"]


def test_only_the_first_undeclared_repositories_get_a_suggestion() -> None:
    errors = dag_errors(50, [f"rr{number} -> r0" for number in range(50)])
    assert ["did you mean" in error for error in errors] == [True] * 10 + [False] * 40
