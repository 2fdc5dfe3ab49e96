import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import fixtures

from taskplane.settings.files.documents import parse_json
from taskplane.settings.files.yaml_documents import edit_yaml, parse_yaml
from taskplane.settings.models.known_keys import known_keys
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick
project = fixtures.in_process_project

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
MERGE_BOMB = "a0: &a0 {k: x}\n" + "".join(
    f"a{n}: &a{n} {{<<: [{f'*a{n - 1}, ' * 9}]}}\n" for n in range(1, 12)
)
seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("grep -n '\u3000' a", "grep -n '\u3000' a"),
        ("make\xa0test\t# Pasted", "make test"),
        ("&cut\xa0\"cut -d'\t#' a\xa0b\"", "cut -d'\t#' a\xa0b"),
        ("'a\xa0b'", "a\xa0b"),
        ("|\t# Rows\n\xa0\xa0key:\tv\t\n  -\tz\xa0", "key:\tv\t\n-\tz\xa0\n"),
    ],
)
def test_odd_spaces_in_a_yaml_value_are_kept_also_through_an_edit(written, value):
    text = f"check:\t{written}\nother:\u3000x\n"
    edited = edit_yaml(text, lambda data: data.update(other="y"))

    assert parse_yaml(text, "f").data == {"check": value, "other": "x"}
    assert parse_yaml(edited, "f").data == {"check": value, "other": "y"}


def test_a_file_saved_on_windows_reads_the_same(project):
    project.configure('\ufeff{\r\n\t"defaultAgent":  "é"\r\n}\r\n')

    loaded = project.load()

    assert loaded.config.default_agent == "é"
    assert loaded.origin(("defaultAgent",)).line == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n "a": 1,\n}', ":2: not valid JSON: remove the comma after the last item (column 8)"),
        ('{\n // note\n "a": 1}', ":2: not valid JSON: JSON has no comments (column 2)"),
        ("{“a”: 1}", ":1: not valid JSON: use plain double quotes"),
        ('{"a":\u200b1}', "remove the invisible character U+200B (column 6)"),
        ('{"a": 1\n', ":1: not valid JSON: the file ends too early"),
        ('{"a": {"b": 1,\n  "b": 2}}', ":2: the key b is already on line 1 (column 3)"),
        ("[]", "must hold one JSON object"),
        ('{"a": "\\ud800"}', "U+D800 cannot be used"),
        ('{"a": "\\u0000"}', "U+0000 cannot be used"),
        pytest.param('{"a": ' + "[" * 40 + "]" * 40 + "}", "nested more than 32 deep", id="deep"),
        pytest.param("[" * 500_000, "nested more than 32 deep", id="absurd"),
        pytest.param('{"a": ' + "9" * 5000 + "}", "too many digits", id="long number"),
        pytest.param('{"a": [' + "1," * 10_000 + "1]}", "more than 10000 values", id="many values"),
        ('{"orchestrator": {"failure": {"stallTimeout": 1e300}}}', "is beyond the limit of 1,000,000,000"),
    ],
)
def test_bad_json_names_the_cause(project, text, message):
    project.configure(text)

    assert message in project.error()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n\tb: 1\n", ":2: not valid YAML"),
        ("a: [1\n", "not valid YAML"),
        ("a: 1\na: 2\n", ":2: the key a is already on line 1"),
        ("- a\n", "must hold `key: value` lines"),
        ("a: !!python/name:os.system\n", "is read as a YAML tag"),
        ("a: !!int x\n", "not valid YAML"),
        ("a: &a [*a]\n", "nested more than 32 deep"),
        pytest.param("a: " + "[" * 200_000, "nested more than 32 deep", id="absurd"),
        ("a: 1\nb: \x01\n", ":2: the character U+0001 cannot be used"),
        pytest.param("#" * 300_000, "longer than 262144 characters", id="long"),
        pytest.param(f"a: &a {'x' * 1000}\nb: [{'*a, ' * 300}]", ":1: longer than 262144", id="long alias"),
        pytest.param("a: 0x" + "f" * 5000, "too many digits", id="long number"),
        pytest.param(ALIAS_BOMB, "more than 10000 values", id="alias bomb"),
        pytest.param(MERGE_BOMB, "more than 10000 values", id="merge bomb"),
    ],
)
def test_bad_yaml_names_the_cause(project, text, message):
    project.write(".pi/task-runner.yaml", text)

    assert message in project.error()


def test_a_bad_shorthand_is_named_as_it_was_written(project):
    project.configure({"taskRunner": {"standardsOverrides": {"api": ["Be brief", None]}}})

    assert "taskRunner.standardsOverrides.api must be a list" in project.error()


def test_an_empty_file_is_not_taken_silently_for_the_defaults(project):
    project.configure("\n")

    assert project.warnings() == [".pi/taskplane-config.json: the file is empty, so it sets nothing"]


def test_yaml_anchors_and_merges_work():
    document = parse_yaml("a: &a {x: 1, y: 2}\nb:\n  <<: *a\n  y: on\n", "f")

    assert document.data["b"] == {"x": 1, "y": "on"}


def test_a_file_that_is_not_utf8_is_named(project):
    project.configure("").write_bytes(b'{\n"a": "caf\xe9"}')

    assert project.error().endswith("taskplane-config.json:2: not UTF-8 text (column 10)")


def trees(names, text):
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | text
    values = st.recursive(
        leaves, lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=12
    )
    return st.dictionaries(names, values)


@seeded
@given(trees(st.text('a"\\{}[],:\n'), st.text('a"\\{}[],:\n')))
def test_every_json_key_is_found_on_its_line(data):
    text = json.dumps(data, indent=1)

    lines = parse_json(text, "f").lines

    assert all((name,) in lines for name in data)
    for place, line in lines.items():
        if place and isinstance(place[-1], str):
            assert text.split("\n")[line - 1].lstrip().startswith(json.dumps(place[-1]) + ":")


@seeded
@given(st.text("ab1 \n\t:-[]{},&*<!|>\"'\\#%?."))
def test_any_yaml_is_read_or_refused(text):
    with suppress(UserError):
        parse_yaml(text, "f")


@seeded
@given(
    st.sampled_from([key for key, _ in known_keys().descendants()]),
    trees(st.sampled_from(["path", "name", "command", "S", ""]), st.text()).map(
        lambda tree: tree.get("S", tree)
    ),
)
def test_any_value_under_any_key_is_read_or_refused(project, key, value):
    for name in reversed(key):
        value = {name: value}
    project.configure(value)

    with suppress(UserError):
        project.load()
