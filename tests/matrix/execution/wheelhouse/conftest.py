from tests.support.projects import project  # noqa: F401
