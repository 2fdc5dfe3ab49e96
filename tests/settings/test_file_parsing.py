"""Configs, the workspace's files, and role files."""

import json
import re
import unicodedata
from contextlib import suppress
from io import StringIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from support.strategies import damaged, phrases, saved, seeded, soup

from taskplane.settings.files.documents import parse_json
from taskplane.settings.files.editing import set_value
from taskplane.settings.files.role_files import read_guidance
from taskplane.settings.files.yaml_documents import parse_yaml
from taskplane.settings.loading import load_settings
from taskplane.settings.models.known_keys import dotted, find_key, known_keys
from taskplane.settings.workspace.definition import read_definition
from taskplane.settings.workspace.layout import Workspace
from taskplane.settings.workspace.pointer import read_pointer
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick

FILES = {
    "taskplane-config.json": """\
{
  "orchestrator": {
    "orchestrator": {"maxLanes": 5, "schedule": "waves"},
    "failure": {"onTaskFailure": "stop-all"},
    "merge": {"thinking": "high", "verify": ["make тест"]}
  }
}
""",
    "task-orchestrator.yaml": """\
# Für alle.
orchestrator:
  max_lanes: 5 # Why not.
  schedule: waves
failure:
  on_task_failure: stop-all
merge:
  thinking: high
  verify:
    - "make тест"
""",
}
WORKSPACE = "repos:\n  api:\n    path: api\nrouting:\n  tasks_root: api/tasks\n  default_repo: api\n"
ROLE = (
    "---\ndescription: {0}\nmodel: big\ntools: [read, grep]\ntriggers:\n  - {0}\nstandalone: true\n---\nGo.\n"
)
OWN_WORDS = r"(?a)\b(?:\w*[lL]anes|\w*[fF]ailure|schedule|waves|stop-all|thinking|high|\w+_r\w+|repos|path)\b"
TYPINGS = {
    "trailing blanks": lambda text: text.replace("\n", " \t\xa0\n"),
    "no-break spaces": lambda text: re.sub(r"(?<!make) ", "\xa0", text),
    "tabs": lambda text: re.sub(r"(?<=[:-]) | (?=#)", "\t", text),
    "capitals": lambda text: re.sub(OWN_WORDS, lambda found: found[0].upper(), text),
}
trees = st.dictionaries(
    st.text("ab: #'", min_size=1, max_size=4),
    st.recursive(
        st.none() | st.booleans() | st.integers(-99, 99) | st.text("a1é:#-'\"\\\n[{,&*!| ", max_size=8),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=2), inner),
        max_leaves=6,
    ),
    min_size=1,
    max_size=3,
)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "home"))
    (tmp_path / ".pi/agents").mkdir(parents=True)
    return tmp_path.resolve()


def load(root, name, content):
    (root / ".pi" / name).write_bytes(content)
    return load_settings(Workspace(root))


@pytest.mark.parametrize("name", FILES)
@seeded(40)
@given(st.data())
def test_a_config_reads_the_same_however_it_is_saved(root, name, data):
    clean = load(root, name, FILES[name].encode())

    assert clean.config.orchestrator.failure.on_task_failure == "stop-all" and not clean.warnings
    other = load(root, name, data.draw(saved(FILES[name], TYPINGS)))
    assert (other.config, other.warnings) == (clean.config, [])
    assert list(map(other.origin, clean.entries)) == list(map(clean.origin, clean.entries))


@pytest.mark.parametrize("name", FILES)
@seeded()
@given(st.data())
def test_a_damaged_config_is_read_or_refused_with_its_name(root, name, data):
    try:
        assert load(root, name, data.draw(damaged(FILES[name])).encode()).has_file
    except UserError as error:
        assert str(error).startswith(f".pi/{name}")


@seeded(60)
@given(trees)
def test_json_and_yaml_read_back_what_their_libraries_write(tree):
    yaml, written = YAML(typ="safe", pure=True), StringIO()
    yaml.default_flow_style = False
    yaml.dump(tree, written)

    assert parse_yaml(written.getvalue(), "f").data == tree
    assert parse_json(json.dumps(tree, ensure_ascii=False), "f").data == tree


@seeded(60)
@given(trees, st.sampled_from([(",", "remove the comma"), (" // why", "no comments")]))
def test_a_comma_or_a_comment_too_many_is_found_on_its_line(tree, slip):
    *lines, last = json.dumps(tree, indent=2).split("\n")

    with pytest.raises(UserError, match=rf"^f:{len(lines)}: .*{slip[1]}.*\(column \d+\)"):
        parse_json("\n".join(lines) + f"{slip[0]}\n{last}", "f")


@pytest.mark.parametrize("name", FILES)
@seeded(25)
@given(soup("make", "&", "!", "null", most=8).filter(lambda text: text.strip() and not {*"\0\xa0"} & {*text}))
def test_a_value_that_is_set_reads_back_and_changes_no_other(root, name, command):
    before = load(root, name, FILES[name].encode()).config.model_dump()

    set_value(Workspace(root), find_key("merge.verify"), [command])

    before["orchestrator"]["merge"]["verify"] = (command,)
    assert load_settings(Workspace(root)).config.model_dump() == before


@seeded(50)
@given(
    st.sampled_from(
        [key for key, slot in known_keys().descendants() if not slot.ignored_as and "*" not in key]
    ),
    st.sampled_from([str, str.upper, lambda text: re.sub("(?<=[a-z])(?=[A-Z])", "_", text).lower()]),
)
def test_a_key_is_found_in_any_spelling(key, spelled):
    assert find_key(spelled(dotted(key))) == key


@seeded(40)
@given(saved(WORKSPACE, TYPINGS))
def test_a_workspace_file_reads_the_same_however_it_is_saved(root, content):
    (file := root / "workspace.yaml").write_bytes(content)

    assert read_definition(root, file) == read_definition(root, file, WORKSPACE)


@seeded()
@given(damaged(WORKSPACE))
def test_a_damaged_workspace_file_is_refused_or_has_safe_ids_and_its_tasks_inside(root, text):
    with suppress(UserError):
        definition = read_definition(root, root / "workspace.yaml", text)

        assert all(re.fullmatch("[a-z0-9][a-z0-9-]*", id) for id in definition.members)
        assert (root / definition.tasks_root).resolve().is_relative_to(root)


@seeded(50)
@given(soup("..", "/", "\\", "config", "~", most=6), st.sampled_from(["config_path", "ConfigPath"]))
def test_a_pointer_is_refused_or_stays_in_its_repository(root, path, key):
    (root / ".pi/taskplane-pointer.json").write_text(json.dumps({"config_repo": "API", key: path}))

    try:
        assert (root / "api" / read_pointer(root).path).resolve().is_relative_to(root / "api")
    except UserError as error:
        assert re.search(r"\.\.|found /|U\+0000", str(error)) or not path.strip()


def guidance(root, content):
    (root / ".pi/agents/own.md").write_bytes(content)
    return read_guidance(root, "own.md")


@seeded(50)
@given(phrases, st.data())
def test_a_role_file_reads_the_same_however_it_is_saved(root, phrase, data):
    role = guidance(root, data.draw(saved(ROLE.format(phrase))))

    assert (role.description, role.triggers, role.text) == (phrase, (phrase,), "Go.")
    assert (role.model, role.tools, role.standalone) == ("big", ("read", "grep"), True)


@seeded()
@given(damaged(ROLE.format("a")))
def test_a_damaged_role_file_is_read_or_refused_with_its_name(root, text):
    try:
        assert not any(
            unicodedata.category(each) == "Cc" for each in guidance(root, text.encode()).description
        )
    except UserError as error:
        assert "own.md" in str(error)
