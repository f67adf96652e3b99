import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sampan
from sampan.vision import transforms as T

LABELS = np.array([2, 0, 3, 1])
# Each image is its label all over, so its mean is the mean of its soft label.
IMAGES = np.ones((4, 3, 20, 30), np.float32) * LABELS.astype(np.float32).reshape(-1, 1, 1, 1)
each_mixer = pytest.mark.parametrize("kind", [T.MixUp, T.CutMix])


@each_mixer
def test_labels_are_mixed_in_the_same_shares_as_pixels(kind):
    sampan.seed(0)
    for mix in [kind(4), T.Compose([kind(4), T.MixUp(4)])] * 10:
        images, labels = mix((IMAGES, LABELS))
        assert (labels.dtype, labels.min()) == (np.float32, 0)
        assert_allclose(labels.sum(1), 1, atol=1e-6)
        assert_allclose(images.mean((1, 2, 3)), labels @ np.arange(4), atol=1e-5)
    assert_array_equal(IMAGES.max((1, 2, 3)), LABELS)


@pytest.mark.parametrize("alpha", [0.2, 4])
def test_the_share_has_the_beta_distribution(alpha):
    sampan.seed(0)
    shares = [T.MixUp(4, alpha)(IMAGES, LABELS)[1][0, 2] for _ in range(1000)]
    assert_allclose([np.mean(shares), np.std(shares)], [0.5, (8 * alpha + 4) ** -0.5], atol=0.03)


def test_cutmix_pastes_one_rectangle_in_either_layout():
    sampan.seed(0)
    images, _ = T.CutMix(4)(IMAGES, LABELS)
    pasted = images[1, 0] == 2
    assert 0 < pasted.sum() == pasted.any(0).sum() * pasted.any(1).sum()
    sampan.seed(0)
    interleaved, _ = T.CutMix(4, data_format="HWC")(IMAGES.transpose(0, 2, 3, 1), LABELS)
    assert_array_equal(interleaved, images.transpose(0, 2, 3, 1))


@each_mixer
def test_samples_arrays_and_tensors_are_mixed_alike(kind):
    batches = [
        list(zip(IMAGES, LABELS.tolist(), strict=True)),
        (IMAGES.astype(np.uint8), LABELS[:, None]),
        [sampan.to_tensor(IMAGES), sampan.to_tensor(LABELS)],
    ]
    sampan.seed(0)
    expected = kind(4)(IMAGES, LABELS)
    for batch in batches:
        sampan.seed(0)
        for field, reference in zip(kind(4)(batch), expected, strict=True):
            assert_array_equal(np.asarray(field), reference)


def test_batch_compose_does_not_stack_a_mixed_batch_again():
    images, labels = T.BatchCompose([T.MixUp(4)])(list(zip(IMAGES, LABELS, strict=True)))
    assert (images.shape, labels.shape) == (IMAGES.shape, (4, 4))


@each_mixer
def test_as_a_collate_fn_it_gives_soft_labels_for_cross_entropy(kind):
    sampan.seed(0)
    dataset = sampan.io.TensorDataset([IMAGES, LABELS])
    ((_, labels),) = sampan.io.DataLoader(dataset, batch_size=4, collate_fn=kind(4))
    loss = sampan.nn.functional.cross_entropy(sampan.zeros([4, 4]), labels, soft_label=True)
    assert loss.item() == pytest.approx(np.log(4))


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: T.MixUp(0.2), TypeError, "integer as num_classes"),
        (lambda: T.MixUp(4, alpha=0), ValueError, "an alpha from"),
        (lambda: T.MixUp(3)(IMAGES, LABELS), ValueError, "from 0 to 2, but got 0 to 3"),
        (lambda: T.MixUp(4)(IMAGES, LABELS / 2), ValueError, "integer labels"),
        (lambda: T.MixUp(4)(IMAGES[0]), TypeError, "as collate_fn"),
        (lambda: T.CutMix(4)(IMAGES.swapaxes(1, 3), LABELS), ValueError, "data_format 'CHW'"),
    ],
)
def test_bad_input_is_refused(action, error, message):
    with pytest.raises(error, match=message):
        action()
