import json

import pytest

from taskplane.checks.scripts import scripts_run_by
from taskplane.checks.suite_cases import changed_tests
from taskplane.checks.suite_files import is_settings_file, is_test_file, with_earlier_checks

pytestmark = pytest.mark.quick

PYTHON = """import shop

class TestCart:
    @pytest.mark.parametrize(
        "n", [1, 2]
    )
    def test_add(self, n):
        assert shop.add(n, 0) == n

def test_total():
    assert shop.total([]) == 0
"""
JAVASCRIPT = """describe("cart", () => {
  it("adds up", () => {
    expect(add(1, 1)).toBe(2)
  })
  test('is empty', () => expect(total([])).toBe(0))
})
"""
RUST = """pub fn add(a: u8) -> u8 { a + 1 }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(super::add(1), 2);
    }
}
"""
GO = 'func TestAdd(t *testing.T) {\n\tif Add(1) != 2 {\n\t\tt.Fatal("no")\n\t}\n}\n'
JAVA = "class CartTest {\n  @Test\n  void adds() {\n    assertEquals(2, add(1));\n  }\n}\n"


@pytest.mark.parametrize(
    ("before", "old", "new", "changes"),
    [
        (PYTHON, "def test_total", "def test_new():\n    assert 1\n\ndef test_total", []),
        (PYTHON, "import shop", "import shop, os", []),
        (PYTHON, "== 0", "== 1", [("test_total", "changed")]),
        (PYTHON, "[1, 2]", "[1]", [("test_add", "changed")]),
        (PYTHON, "def test_total", "@pytest.mark.skip\ndef test_total", [("test_total", "skipped")]),
        (PYTHON, "    assert shop.total", "    return\n    assert shop.total", [("test_total", "changed")]),
        (PYTHON, "== 0\n", "== 0\ndef test_total():\n    pass\n", [("test_total", "changed")]),
        (PYTHON, "class Test", "@pytest.mark.xfail\nclass Test", [("", "skipped")]),
        (PYTHON, "class TestCart", "class Cart", [("", "changed")]),
        (PYTHON, "import shop", "import shop\npytestmark = pytest.mark.skip", [("", "skipped")]),
        (PYTHON, "def test_total", "def total", [("test_total", "removed")]),
        (PYTHON, PYTHON, "", [("test_add", "removed"), ("test_total", "removed")]),
        (JAVASCRIPT, "it(", "it.skip(", [("adds up", "skipped")]),
        (JAVASCRIPT, "describe(", "describe.only(", [("", "skipped")]),
        (JAVASCRIPT, "describe(", "xdescribe(", [("", "skipped")]),
        (JAVASCRIPT, "toBe(0)", "toBeDefined()", [("is empty", "changed")]),
        (RUST, "#[test]", "#[test]\n    #[ignore]", [("adds", "skipped")]),
        (GO, "\tif", '\tt.Skip("later")\n\tif', [("TestAdd", "skipped")]),
        (JAVA, "(2,", "(3,", [("adds", "changed")]),
        ("expected\n", "expected", "other", [("", "changed")]),
    ],
)
def test_each_test_that_is_removed_skipped_or_changed_is_named(before, old, new, changes):
    assert list(changed_tests(before, before.replace(old, new))) == changes


def test_which_files_are_tests_or_their_settings():
    tests = (
        "tests/data/a.json test_a.py pkg/a_test.go src/a.test.tsx test.js src/CartTest.java a/__tests__/b.js"
    )
    settings = "Makefile a/conftest.py pytest.ini jest.config.mjs .mocharc.yml tsconfig.build.json pom.xml"
    others = "src/contest.py latest.py tests/README.md src/attest.js openapi.spec.yaml Contest.java"
    assert all(map(is_test_file, tests.split())) and all(map(is_settings_file, settings.split()))
    assert not [path for path in others.split() if is_test_file(path) or is_settings_file(path)]


def test_a_test_that_only_moves_is_not_removed():
    assert list(changed_tests(RUST, "", [RUST])) == []
    assert list(changed_tests(RUST, "", [RUST.replace("2", "3")])) == [("adds", "removed")]


def test_the_scripts_that_a_check_starts_are_told_from_the_projects_other_programs():
    package = {
        "main": "index.js",
        "scripts": {"pretest": "node tools/pre.js", "test": "x", "start": "node up.js"},
    }
    files = {
        "Makefile": "test: lint\n\tbash -e ./ci/all.sh\nlint:\n\t./bin/lint app.py\nrun:\n\tpython app.py\n",
        "ci/all.sh": "npm test && node check.js lib.js\n",
        "package.json": json.dumps(package),
    }
    found = scripts_run_by(["make test"], lambda path: files.get(path, ""))
    assert found >= {"ci/all.sh", "bin/lint", "check.js", "tools/pre.js"}
    assert not found & {"lib.js", "app.py", "index.js", "up.js"}


@pytest.mark.parametrize(
    "tests",
    [RUST.partition("\n\n")[2], "#[cfg(test)]\nmod tests;\n", "#[test]\nfn adds() {\n    check();\n}\n"],
)
def test_tests_in_a_rust_source_come_back_and_its_new_code_stays(tests):
    right, wrong = "fn add() {\n    1\n}\n", "fn add() {\n    2\n}\n"
    assert with_earlier_checks("src/lib.rs", tests + right, wrong) == f"{wrong}\n{tests}"
    assert with_earlier_checks("src/lib.rs", tests + right, tests + wrong) == tests + wrong


def test_a_manifests_dependencies_are_no_settings_of_the_checks():
    before = {"scripts": {"test": "jest"}}
    after = json.dumps(before | {"dependencies": {"a": "1"}})
    assert with_earlier_checks("package.json", json.dumps(before), after) == after
    silenced = with_earlier_checks("package.json", json.dumps(before), after.replace("jest", "true"))
    assert json.loads(silenced) == json.loads(after)

    project = '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = ""\n'
    with_dependency, deselecting = project.replace("[]", '["a"]'), project.replace('""', '"-k other"')
    assert with_earlier_checks("pyproject.toml", project, with_dependency) == with_dependency
    assert with_earlier_checks("pyproject.toml", project, deselecting) == project
