import pytest

from taskplane.sandbox.variables import without_secrets

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GH_TOKEN", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("PGPASSWORD", "dummy"),
        ("STRIPE_API_KEY", "dummy"),
        ("SSH_AUTH_SOCK", "/nowhere/agent"),
        ("DATABASE_URL", "postgres://me:dummy@db.invalid/shop"),
        ("ANYTHING", "ghp_" + "a" * 36),
    ],
)
def test_a_secret_is_withheld_unless_it_is_passed(name, value):
    assert without_secrets({name: value}, ()) == {}
    assert without_secrets({name: value}, [name]) == without_secrets({name: value}, [f"{name[:2]}*"])
    assert without_secrets({name: value}, [name]) == {name: value}


def test_ordinary_variables_pass():
    ordinary = {
        "PATH": "/usr/bin",
        "PWD": "/somewhere",
        "GIT_AUTHOR_NAME": "Test",
        "MAX_THINKING_TOKENS": "1000",
        "TOKENIZERS_PARALLELISM": "false",
        "KEYBOARD_LAYOUT": "us",
        "NEXTAUTH_URL": "http://localhost:3000",
        "COMPASS_HOME": "/opt/compass",
        "DATABASE_URL": "postgres://localhost/shop",
        "HTTPS_PROXY": "http://me:dummy@proxy.invalid",
    }
    assert without_secrets(ordinary, ()) == ordinary


def test_a_private_registry_is_kept_without_its_password():
    kept = without_secrets({"PIP_INDEX_URL": "https://me:dummy@pip.invalid/simple"}, ())
    assert kept == {"PIP_INDEX_URL": "https://pip.invalid/simple"}


def test_gits_numbered_settings_stay_complete():
    settings = {"GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": "Authorization: Bearer dummy"}
    assert without_secrets(settings, ()) == settings | {"GIT_CONFIG_VALUE_0": ""}
