import pytest

from taskplane.util.globs import path_matcher

pytestmark = pytest.mark.quick


def test_a_pattern_with_many_stars_gets_an_answer():
    matches = path_matcher([f"src/{'*a' * 30}*b.py"])

    assert matches(f"src/{'a' * 200}b.py") and not matches(f"src/{'a' * 200}.py")


def test_a_long_list_and_names_that_are_not_utf8_are_matched():
    matches = path_matcher(
        [*(f"/package-{number}/**/*.py" for number in range(5000)), "*.txt", "!/package-0/b.py"]
    )

    assert matches("package-1999/é/\udcff.py") and matches("\udcff.txt") and not matches("package-1/a.js")
    assert matches("package-0/a.py") and not matches("package-0/b.py")
