import copy
import importlib
import operator
import pickle
import subprocess
import sys

import numpy as np
import pytest

import sampan as paddle
from sampan import aliases, nn
from sampan.nn import functional as F

# What the notes of Paddle 2.0-beta name, in the spellings of then and of now.
NAMED = {
    "": """add subtract multiply divide maximum minimum sum prod max min all any zeros matmul concat
        argmax to_tensor sigmoid tanh remainder mod floor_mod true_divide rand uniform randn
        standard_normal set_default_dtype get_default_dtype set_device get_device manual_seed seed
        numel chunk masked_select isfinite isinf isnan sort topk tile normal bernoulli randint
        randperm linspace gather gather_nd split squeeze unsqueeze clip argmin mean norm unique
        cumsum elementwise_sub elementwise_sum add_n disable_static Tensor.dim Tensor.abs Tensor.add
        Tensor.cos tensor.add tensor.sigmoid tensor.tanh tensor.matmul framework.to_tensor
        device.CPUPlace device.CUDAPlace metric.accuracy metric.Auc distribution.Distribution
        distribution.Normal distribution.Uniform Model.test_batch Model.predict_batch""",
    "nn.": """Linear Bilinear Embedding Flatten Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d
        ConvTranspose3d MaxPool1d MaxPool2d MaxPool3d AvgPool1d AvgPool2d AvgPool3d
        AdaptiveMaxPool1d AdaptiveMaxPool2d AdaptiveMaxPool3d AdaptiveAvgPool2d ReflectionPad1d
        ReflectionPad2d ReflectionPad3d ReplicationPad1d ReplicationPad2d ReplicationPad3d ZeroPad2d
        ConstantPad1d ConstantPad2d ConstantPad3d PixelShuffle Upsample UpsamplingNearest2d
        UpsamplingBilinear2d SimpleRNN LSTM GRU MultiHeadAttention Transformer TransformerEncoder
        TransformerEncoderLayer TransformerDecoder TransformerDecoderLayer ELU Hardshrink Hardtanh
        PReLU ReLU6 Tanh Tanhshrink Softmax Sigmoid LeakyReLU BatchNorm1d BatchNorm2d BatchNorm3d
        SyncBatchNorm InstanceNorm1d InstanceNorm2d InstanceNorm3d weight_norm remove_weight_norm
        Dropout2d Dropout3d AlphaDropout CosineSimilarity PairwiseDistance CTCLoss KLDivLoss
        BCEWithLogitsLoss MarginRankingLoss SmoothL1Loss HSigmoid GradientClipByValue
        GradientClipByNorm GradientClipByGlobalNorm loss.CrossEntropyLoss Layer.clear_grad
        Layer.clear_gradients Layer.set_dict Layer.set_state_dict initializer.Uniform
        initializer.Normal initializer.set_global_initializer""",
    "nn.functional.": """sigmoid tanh linear bilinear embedding conv1d conv_transpose1d
        conv_transpose2d conv_transpose3d avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d
        max_pool3d adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d adaptive_avg_pool1d
        adaptive_avg_pool3d batch_norm instance_norm layer_norm normalize dropout dropout2d
        dropout3d cosine_similarity binary_cross_entropy binary_cross_entropy_with_logits
        cross_entropy ctc_loss l1_loss mse_loss margin_ranking_loss nll_loss smooth_l1_loss
        leaky_relu hardshrink relu6 grid_sample affine_grid logsigmoid hsigmoid pad2d""",
    "optimizer.": """SGD Adagrad Adam AdamW AdagradOptimizer Optimizer.step Optimizer.set_lr
        Optimizer.clear_gradients Optimizer.set_dict Optimizer.current_step_lr""",
    "optimizer.lr_scheduler.": """NoamLR PiecewiseLR NaturalExpLR InverseTimeLR ExponentialLR
        MultiStepLR StepLR LambdaLR CosineAnnealingLR PolynomialLR LinearLrWarmup ReduceLROnPlateau
        _LRScheduler StepDecay""",
    "io.": """Dataset IterableDataset TensorDataset Sampler RandomSampler BatchSampler
        DistributedBatchSampler DataLoader""",
    "vision.": """lenet.LeNet vgg.vgg16 resnet.resnet50 mobilenetv1.MobileNetV1
        mobilenetv2.mobilenet_v2 resnet18 MNIST Compose transforms.RandomRotate""",
}
IMAGES = paddle.arange(32, dtype="float32").reshape([1, 2, 4, 4])


def test_everything_that_the_beta_names_exists():
    for prefix, names in NAMED.items():
        for name in names.split():
            assert callable(operator.attrgetter(prefix + name)(paddle)), name


def test_no_alias_hides_a_name_that_is_written_out():
    importlib.import_module("sampan.vision.transforms")
    for path, names in aliases.NAMES.items():
        owner = operator.attrgetter(path.removeprefix("sampan."))(paddle) if "." in path else paddle
        if isinstance(owner, type):
            assert all(hasattr(owner, name) for name in names.values())
            assert not any(hasattr(base, name) for base in owner.__bases__ for name in names)
        else:
            assert len(set(owner.__all__)) == len(owner.__all__)


@pytest.mark.parametrize(
    ("alias", "reference"),
    {
        "div": np.divide,
        "true_divide": np.divide,
        "mod": np.mod,
        "floor_mod": np.mod,
        "mul": np.multiply,
        "sub": np.subtract,
        "eq": np.equal,
        "ne": np.not_equal,
        "ge": np.greater_equal,
        "gt": np.greater,
        "greater": np.greater,
        "le": np.less_equal,
        "lt": np.less,
        "less": np.less,
    }.items(),
)
def test_second_spellings_work_as_functions_methods_and_in_place(alias, reference):
    a, b = np.float32([-7, 2, 5]), np.float32([4, 2, -2])
    x, y = paddle.to_tensor(a), paddle.to_tensor(b)
    expected = reference(a, b).tolist()
    assert getattr(paddle, alias)(x, y).tolist() == getattr(x, alias)(y).tolist() == expected
    if hasattr(x, f"{alias}_"):
        assert getattr(x, f"{alias}_")(y) is x
        assert x.tolist() == expected


def test_a_second_name_follows_an_override_of_the_first():
    class Net(nn.Layer):
        def set_state_dict(self, state_dict):
            return "overridden"

    assert Net().set_dict({}) == Net().load_dict({}) == "overridden"
    assert {"set_dict", "clear_grad"} <= set(dir(Net()))


def test_a_callback_may_use_the_old_names_of_the_hooks():
    calls = []

    class New(paddle.callbacks.Callback):
        def on_predict_begin(self, logs=None):
            calls.append("new")

    class Old(New):
        def on_test_begin(self, logs=None):
            super().on_test_begin(logs)
            calls.append("old")

        def on_test_batch_end(self, step, logs=None):
            super().on_test_batch_end(step, logs)
            calls.append(step)

    model = paddle.Model(nn.Linear(2, 1))
    model.prepare()
    model.predict(paddle.io.TensorDataset([paddle.ones([2, 2])]), verbose=0, callbacks=[Old()])
    assert calls == ["new", "old", 0, 1]
    assert model.test_batch([paddle.ones([3, 2])])[0].shape == (3, 1)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_pools_of_the_beta_keep_their_own_arguments(rank):
    x = paddle.ones([1, 1, *[2] * rank])
    average, largest = getattr(nn, f"AvgPool{rank}d"), getattr(nn, f"MaxPool{rank}d")
    assert average(2, 2, 1)(x).unique().tolist() == [0.5**rank]
    assert average(2, 2, 1, count_include_pad=False)(x).unique().tolist() == [1]
    values, indices = largest(2, return_indices=True)(x.flatten().cumsum().reshape(x.shape))
    assert (values.item(), indices.item()) == (2**rank, 2**rank - 1)
    twin = pickle.loads(pickle.dumps(copy.deepcopy(average(2, 2, 1))))
    assert type(twin) is average
    assert not twin.exclusive


def test_pad2d_starts_at_the_top():
    for mode in ("constant", "reflect", "edge"):
        expected = np.pad(IMAGES.numpy(), [(0, 0), (0, 0), (1, 2), (0, 3)], mode)
        np.testing.assert_array_equal(F.pad2d(IMAGES, [1, 2, 0, 3], mode).numpy(), expected)
    with pytest.raises(ValueError, match="four paddings"):
        F.pad2d(IMAGES, [1, 2])


def test_arguments_that_moved_are_put_in_their_places_or_refused():
    x, label, weight = paddle.randn([2, 3]), paddle.to_tensor([0, 3]), paddle.randn([3, 3])
    assert F.hsigmoid(x, label, weight, None, 4).equal_all(F.hsigmoid_loss(x, label, 4, weight))
    kernel = paddle.randn([2, 1, 2, 2])
    expected = F.conv2d_transpose(IMAGES, kernel, stride=2, groups=2)
    assert F.conv_transpose2d(IMAGES, kernel, None, 2, groups=2).equal_all(expected)
    assert paddle.elementwise_sub(x, weight[0]).equal_all(x - weight[0])
    with pytest.raises(TypeError):
        F.conv_transpose2d(IMAGES, kernel, None, 2, 0, 0, 2)
    with pytest.raises(TypeError):
        paddle.elementwise_sub(x, x, 0)


def test_deep_paths_import_in_a_new_process():
    program = """
from sampan.vision.transforms.transforms import Resize
from sampan.vision.transforms.functional import resize
from sampan.vision.resnet import resnet18
from sampan.nn.layer.loss import CrossEntropyLoss, CTCLoss
from sampan.nn.layer.common import Pad2D
from sampan.nn.initializer.xavier import XavierNormal
from sampan.tensor.math import sum, add
from sampan.tensor.linalg import matmul, svd
from sampan.tensor.einsum import einsum
from sampan.tensor import concat
from sampan.io.dataloader.dataset import Dataset
from sampan.optimizer.lr_scheduler import *
import sampan.hapi.callbacks
import sampan.tensor.search as search
assert sum is sampan.sum and Pad2D is sampan.nn.Pad2D and search.topk is sampan.topk
assert StepLR is sampan.optimizer.lr.StepDecay and einsum is sampan.tensor.einsum
assert sampan.hapi.callbacks.Callback is sampan.callbacks.Callback
assert not hasattr(sampan.tensor.math, "Conv2D") and not hasattr(sampan.vision, "Nothing")
"""
    subprocess.run([sys.executable, "-P", "-c", program], check=True)
