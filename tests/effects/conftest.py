from settings.conftest import project  # noqa: F401
