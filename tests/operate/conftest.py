import pytest

from forewarn_shared.settings import Settings
from forewarn_workers.local.stack import local_stack


@pytest.fixture(scope="session")
def stack():
    """Servers of this folder's own, since these tests break them. Each starts its own workers."""
    with local_stack(Settings(log_level="warning"), None, workers=0) as running:
        yield running
