import pytest

from tests.released.releases import RELEASES

assert RELEASES, "no frozen release was found"


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    """The folder of a frozen release. Tests copy what they want to change."""
    return request.param
