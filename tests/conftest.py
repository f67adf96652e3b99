import pytest

import gpus

gpus.prepare_environment()

import sampan  # noqa: E402


@pytest.fixture
def gpu():
    """Makes the GPU the default device: a real one if there is one, and else the stand-in."""
    before = sampan.get_device()
    sampan.set_device("gpu")
    yield
    try:
        # A failure in work that nothing waited for belongs to this test.
        sampan.device.cuda.synchronize()
    finally:
        sampan.set_device(before)


@pytest.fixture
def real_gpu(request):
    if gpus.stand_in_folder():
        pytest.skip("needs a real GPU")
    request.getfixturevalue("gpu")


@pytest.fixture
def stand_in(request):
    """As `gpu`, for a test that looks at what the driver was asked to do."""
    if not gpus.stand_in_folder():
        pytest.skip("needs the stand-in")
    request.getfixturevalue("gpu")
    driver = gpus.StandIn()
    size = driver.set_memory(0)
    driver.set_memory(size)
    yield driver
    driver.set_memory(size)
