from pathlib import Path

import pytest

from zoo import downloaded

FLOWERS = Path(__file__).resolve().parents[3] / "shared" / "data" / "flowers"


@pytest.fixture
def flowers():
    """The photos, for a test that also needs the pretrained ResNet-18."""
    if not FLOWERS.exists():
        pytest.skip(f"{FLOWERS} is missing")
    downloaded("timm/resnet18.a1_in1k")
    return FLOWERS
