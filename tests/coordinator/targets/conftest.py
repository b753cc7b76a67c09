import pytest

from tests.support.s3 import moto_s3  # noqa: F401


@pytest.fixture
def with_keys_of(monkeypatch):
    """Gives this process the keys of a test's S3 server."""

    def use(server):
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)

    return use
