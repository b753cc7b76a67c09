import pytest

from shared.object_store import StoreSpec, s3_client
from tests.support.s3 import minio, moto_s3, s3_server  # noqa: F401


@pytest.fixture(params=["folder", "moto_s3", pytest.param("minio", marks=pytest.mark.full)])
def place(request, tmp_path):
    """An empty place in each kind of store."""
    if request.param == "folder":
        return StoreSpec(str(tmp_path))
    server = request.getfixturevalue(request.param)
    return server.spec(f"s3://{server.new_bucket()}/some prefix")


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(s3_client, "LONGEST_PAUSE_S", 0.01)
    monkeypatch.setattr(s3_client, "PATIENCE_S", 2)
