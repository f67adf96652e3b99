import copy
import hashlib
import pickle

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

import sampan
from sampan import nn
from sampan.io.batch_path import has_batch_path
from sampan.vision import models
from sampan.vision.models import catalogue
from zoo import arrays_of, hub, in_torch_layout, write_like_timm  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
PHOTO = np.random.default_rng(0).integers(0, 256, (90, 70, 3), np.uint8)


def drawn(network):
    rng = np.random.default_rng(0)
    return {key: rng.random(v.shape, np.float32) for key, v in network.state_dict().items()}


@pytest.fixture(scope="module")
def state():
    """With a square head, whose shape does not give away its layout."""
    return drawn(models.resnet18(num_classes=512))


@pytest.fixture(scope="module")
def folder(state, tmp_path_factory):
    names = [f"kind {index}" for index in range(512)]
    theirs = in_torch_layout(state) | {"bn1.num_batches_tracked": np.array(3)}
    return write_like_timm(tmp_path_factory.mktemp("timm"), theirs, label_names=names)


@pytest.fixture(autouse=True)
def server(hub):  # noqa: F811
    """No test here can reach a real host."""
    return hub


def publish(server, name, folder):
    (server.root / name).parent.mkdir(parents=True, exist_ok=True)
    (server.root / name).symlink_to(folder)


def assert_has(network, state, but=()):
    for key, value in arrays_of(network).items():
        assert np.array_equal(value, state[key]) != key.startswith(but), key


def test_a_folder_gives_its_weights_its_classes_and_its_pixels(state, folder):
    network = models.resnet18(folder)
    assert_has(network, state)
    assert (network.num_classes, network.labels[7]) == (512, "kind 7")
    expected = Image.fromarray(PHOTO).resize((53, 68), Image.BICUBIC).crop((2, 10, 50, 58))
    expected = (np.asarray(expected) / 255 - [0.5, 0.4, 0.3]) / [0.2, 0.3, 0.4]
    np.testing.assert_allclose(network.preprocess(PHOTO), expected.transpose(2, 0, 1), atol=1e-5)
    grey = np.full((60, 60, 3), 51, np.uint8)
    np.testing.assert_allclose(network.augment(grey), network.preprocess(grey), atol=1e-6)
    assert not np.array_equal(network.augment(PHOTO), network.augment(PHOTO))


def test_the_transforms_run_in_the_fused_pipeline(folder, tmp_path):
    (tmp_path / "photos/cat").mkdir(parents=True)
    Image.fromarray(PHOTO).save(tmp_path / "photos/cat/1.jpg")
    network = models.resnet18(folder)
    for transform in (network.preprocess, network.augment):
        assert has_batch_path(
            sampan.datasets.DatasetFolder(tmp_path / "photos", transform=transform)
        )


def test_num_classes_gives_a_fresh_head_that_the_seed_fixes(state, folder):
    def head(seed):
        sampan.seed(seed)
        network = models.resnet18(folder, num_classes=3)
        assert_has(network, state, but="fc.")
        assert network.labels is None
        return network.head.weight.numpy().tolist()

    assert head(0) == head(0) != head(1)


def test_the_weights_own_number_of_classes_keeps_their_head(state, folder):
    assert_has(models.resnet18(folder, num_classes=512), state)


def test_a_backbone_loads_without_a_head(state, folder, tmp_path):
    network = models.resnet18(folder, num_classes=0, with_pool=False)
    assert_has(network, state)
    assert (network.head, network.labels) == (None, None)
    write_like_timm(tmp_path, arrays_of(network))
    assert_has(models.resnet18(tmp_path, num_classes=2), state, but="fc.")
    with pytest.raises(ValueError, match="lacks fc.weight, fc.bias.*pass num_classes"):
        models.resnet18(tmp_path)


def test_only_the_last_linear_layer_is_replaced(tmp_path):
    state = drawn(models.mobilenet_v3_small(num_classes=4))
    write_like_timm(tmp_path, state, "mobilenetv3_small_100")
    assert_has(models.mobilenet_v3_small(tmp_path, num_classes=2), state, but="classifier.3")
    assert_has(models.mobilenet_v3_small(tmp_path, num_classes=0), state)


def test_a_network_is_copied_and_pickled_with_its_transforms_and_labels(folder):
    network = models.resnet18(folder)
    for twin in (copy.deepcopy(network), pickle.loads(pickle.dumps(network))):
        assert twin.labels == network.labels
        assert twin.head is twin.fc is not network.fc
        np.testing.assert_array_equal(twin.preprocess(PHOTO), network.preprocess(PHOTO))
        assert repr(twin.augment) == repr(network.augment)
    network.fc = nn.Linear(512, 512)
    assert network.labels is None


@pytest.mark.parametrize("name", ["mine.safetensors", "mine.pdparams"])
def test_our_own_file_loads_with_a_warning_about_preprocessing(name, state, tmp_path):
    sampan.save({key: sampan.to_tensor(value) for key, value in state.items()}, tmp_path / name)
    (tmp_path / "config.json").write_text("not about these weights")
    for place in (tmp_path, str(tmp_path / name)):
        with pytest.warns(UserWarning, match="ImageNet's usual") as caught:
            network = models.resnet18(place)
        assert caught[0].filename == __file__
        assert_has(network, state)
        assert network.preprocess(PHOTO).shape == [3, 224, 224]


def test_half_precision_is_widened(state, tmp_path):
    halves = {key: value.astype(np.float16) for key, value in state.items()}
    network = models.resnet18(write_like_timm(tmp_path, in_torch_layout(halves)))
    assert_has(network, halves)
    assert network.fc.weight.dtype == sampan.float32


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bn1.running_var": None}, "lacks bn1.running_var$"),
        ({"layer1.2.bn1.bias": np.ones(1)}, "no place for layer1.2.bn1.bias$"),
        ({"bn1.bias": np.ones(3)}, r"bn1.bias \(\[3\], where the network has \[64\]\)"),
    ],
)
def test_every_entry_must_fit(change, message, state, tmp_path):
    changed = {k: v for k, v in (in_torch_layout(state) | change).items() if v is not None}
    with pytest.raises(ValueError, match=f"resnet18: .*model.safetensors does not fit.*{message}"):
        models.resnet18(write_like_timm(tmp_path, changed), num_classes=2)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architecture": "resnetblur18"}, "architecture 'resnet18', but got 'resnetblur18'"),
        ({"model_args": {"act_layer": "silu"}}, "model_args"),
        ({"global_pool": "max"}, "global_pool"),
        ({"settings": {"crop_mode": "border"}}, "crop_mode"),
        ({"settings": {"crop_pct": 0}}, "division"),
        ({"model_type": "vit"}, "model_type 'resnet', but got 'vit'"),
        ({"model_type": "resnet", "downsample_in_bottleneck": True}, "downsample_in_bottleneck"),
    ],
)
def test_settings_that_would_give_other_outputs_are_refused(config, message, tmp_path):
    with pytest.raises(ValueError, match=f"resnet18: cannot use the settings.*{message}"):
        models.resnet18(write_like_timm(tmp_path, {}, **config))


def test_timms_mobilenet_v1_is_another_network(tmp_path):
    with pytest.raises(ValueError, match="timm's mobilenetv1_100, which differs"):
        models.mobilenet_v1(write_like_timm(tmp_path, {}, "mobilenetv1_100"), scale=1)


def test_what_holds_no_weights_is_refused(tmp_path, server):
    with pytest.raises(FileNotFoundError, match="but found none"):
        models.mobilenet_v2(tmp_path)
    sampan.save({"epoch": 3}, tmp_path / "a.pdparams")
    save_file({"other": np.ones(1)}, tmp_path / "b.safetensors")
    for pretrained, error, message in [
        (tmp_path, FileNotFoundError, "found a.pdparams, b.safetensors"),
        (tmp_path / "a.pdparams", ValueError, "to hold a network's state_dict"),
        (tmp_path / "b.safetensors", ValueError, "lacks features.0.0.weight.*no place for other"),
        ("runs/best.pdparams", FileNotFoundError, "not a file, a folder"),
        ("", FileNotFoundError, "not a file, a folder"),
        (10, TypeError, "expected pretrained to be"),
        (True, ValueError, "x0.25: no pretrained weights are published"),
    ]:
        with pytest.raises(error, match=message):
            models.mobilenet_v2(pretrained, scale=0.25)
    assert server.requests == []


def test_the_hub_is_asked_once(state, folder, server):
    publish(server, "timm/resnet18.a1_in1k/main", folder)
    assert_has(models.resnet18(pretrained=True), state)
    server.requests.clear()
    for pretrained in (True, "timm/resnet18.a1_in1k", "resnet18.a1_in1k"):
        assert models.resnet18(pretrained).labels[0] == "kind 0"
    assert server.requests == []


def test_a_hub_name_may_have_a_revision(state, folder, server):
    publish(server, "me/mine/v2", folder)
    assert_has(models.resnet18("me/mine@v2"), state)


def test_another_architecture_is_refused_before_its_weights_are_downloaded(folder, server):
    publish(server, "me/mine/main", folder)
    with pytest.raises(ValueError, match="'mobilenetv2_100', but got 'resnet18'"):
        models.mobilenet_v2("me/mine")
    assert set(server.requests) == {"/me/mine/resolve/main/config.json"}


@pytest.mark.parametrize("offline", [False, True])
def test_a_failed_download_says_what_to_fetch(offline, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", offline)
    advice = "model.safetensors .*huggingface.co/timm/mobilenetv2_100.ra_in1k .*pretrained='paddle'"
    with pytest.raises(OSError, match=advice):
        models.mobilenet_v2(pretrained=True)


def test_paddles_files_are_checked_and_cached(server, monkeypatch):
    state = drawn(models.mobilenet_v1())
    content = pickle.dumps(state | {"StructuredToParameterName@@": dict.fromkeys(state, "")}, 2)
    (server.root / "mobilenetv1_1.0.pdparams").write_bytes(content)
    monkeypatch.setattr("sampan.datasets.download._RETRIES", 0)
    with pytest.raises(OSError, match="mobilenetv1_1.0.pdparams .md5 3033ab.*as pretrained="):
        models.mobilenet_v1(pretrained=True)

    monkeypatch.setitem(catalogue.PADDLE_MD5, "mobilenet_v1_x1.0", hashlib.md5(content).hexdigest())
    assert_has(models.mobilenet_v1(pretrained=True), state)
    server.requests.clear()
    network = models.mobilenet_v1(pretrained="paddle")
    assert server.requests == []
    assert (network.labels[1], network.labels[-1]) == ("goldfish", "toilet tissue")
    assert len(set(network.labels)) == 1000
    assert network.preprocess.transforms[0].size == 256
