from tests.coordinator.targets.conftest import with_keys_of  # noqa: F401
from tests.support.s3 import moto_s3  # noqa: F401
