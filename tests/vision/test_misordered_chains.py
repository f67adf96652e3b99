import numpy as np
import pytest

from sampan.vision import transforms as T


def test_geometry_after_transpose_is_refused():
    with pytest.raises(ValueError, match="Resize would take the channels for rows"):
        T.Compose([T.Transpose(), T.Normalize(127.5, 127.5), T.Resize(8)])


def test_a_step_that_would_leave_the_mask_behind_is_refused():
    with pytest.raises(ValueError, match="without its mask"):
        T.Compose([T.RandomHorizontalFlip(), T.ToTensor(keys=("image", "mask"))])


def test_a_bright_normalised_image_is_not_taken_for_a_black_one():
    image = np.random.default_rng(0).integers(110, 256, (16, 16, 3), np.uint8)
    with pytest.raises(ValueError, match="put Normalize after it"):
        T.Compose([T.ToTensor(), T.Normalize(0.45, 0.225), T.GaussianNoise(0, 0.05)])(image)
