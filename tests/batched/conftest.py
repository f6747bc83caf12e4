import pytest


@pytest.fixture(scope="session")
def cuda():
    from otio_vfa.networks.device import find_device_error

    if error := find_device_error("cuda"):
        pytest.skip(f"needs a CUDA GPU: {error}")
    return "cuda:0"


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    """The name of each device on which the batched code can run."""
    return "cpu:0" if request.param == "cpu" else request.getfixturevalue("cuda")
