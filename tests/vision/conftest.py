import numpy as np
import pytest
from PIL import Image

import sampan

KINDS = {
    "pil": Image.fromarray,
    "array": np.asarray,
    "tensor": lambda pixels: sampan.to_tensor(pixels.transpose(2, 0, 1)),
}


@pytest.fixture(params=KINDS)
def as_each_kind(request):
    """Runs a transform on uint8 [H, W, C] as one kind of image, and gives back such pixels."""

    def run(pixels, transform, *arguments):
        image = KINDS[request.param](pixels)
        result = transform(image, *arguments)
        assert type(result) is type(image)
        values = np.asarray(result)
        assert values.dtype == np.uint8
        return values.transpose(1, 2, 0) if request.param == "tensor" else values

    return run
