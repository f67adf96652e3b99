"""Image networks, with Paddle's signatures and state-dict keys.

Each function's `pretrained` is True for weights trained on ImageNet, a name on the Hugging Face
hub, a file, a folder, or 'paddle' for Paddle's weights. `num_classes` then gives a fresh head.

    net = resnet18(pretrained=True).eval()
    scores = net(net.preprocess(image).unsqueeze(0))
    print(net.labels[scores.argmax().item()])
"""

from sampan import aliases
from sampan.vision.models.alexnet import AlexNet, alexnet
from sampan.vision.models.classifier import ImageClassifier
from sampan.vision.models.densenet import (
    DenseNet,
    densenet121,
    densenet161,
    densenet169,
    densenet201,
    densenet264,
)
from sampan.vision.models.googlenet import GoogLeNet, googlenet
from sampan.vision.models.inceptionv3 import InceptionV3, inception_v3
from sampan.vision.models.lenet import LeNet
from sampan.vision.models.mobilenetv1 import MobileNetV1, mobilenet_v1
from sampan.vision.models.mobilenetv2 import MobileNetV2, mobilenet_v2
from sampan.vision.models.mobilenetv3 import (
    MobileNetV3Large,
    MobileNetV3Small,
    mobilenet_v3_large,
    mobilenet_v3_small,
)
from sampan.vision.models.resnet import (
    BasicBlock,
    BottleneckBlock,
    ResNet,
    SEBottleneckBlock,
    resnet18,
    resnet34,
    resnet50,
    resnet101,
    resnet152,
    resnext50_32x4d,
    resnext50_64x4d,
    resnext101_32x4d,
    resnext101_64x4d,
    resnext152_32x4d,
    resnext152_64x4d,
    se_resnext50_32x4d,
    se_resnext101_32x4d,
    se_resnext101_64x4d,
    wide_resnet50_2,
    wide_resnet101_2,
)
from sampan.vision.models.shufflenetv2 import (
    ShuffleNetV2,
    shufflenet_v2_swish,
    shufflenet_v2_x0_5,
    shufflenet_v2_x0_25,
    shufflenet_v2_x0_33,
    shufflenet_v2_x1_0,
    shufflenet_v2_x1_5,
    shufflenet_v2_x2_0,
)
from sampan.vision.models.squeezenet import SqueezeNet, squeezenet1_0, squeezenet1_1
from sampan.vision.models.unet import UNet
from sampan.vision.models.vgg import VGG, vgg11, vgg13, vgg16, vgg19

__all__ = [
    "VGG",
    "AlexNet",
    "BasicBlock",
    "BottleneckBlock",
    "DenseNet",
    "GoogLeNet",
    "ImageClassifier",
    "InceptionV3",
    "LeNet",
    "MobileNetV1",
    "MobileNetV2",
    "MobileNetV3Large",
    "MobileNetV3Small",
    "ResNet",
    "SEBottleneckBlock",
    "ShuffleNetV2",
    "SqueezeNet",
    "UNet",
    "alexnet",
    "densenet121",
    "densenet161",
    "densenet169",
    "densenet201",
    "densenet264",
    "googlenet",
    "inception_v3",
    "mobilenet_v1",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "mobilenet_v3_small",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext50_64x4d",
    "resnext101_32x4d",
    "resnext101_64x4d",
    "resnext152_32x4d",
    "resnext152_64x4d",
    "se_resnext50_32x4d",
    "se_resnext101_32x4d",
    "se_resnext101_64x4d",
    "shufflenet_v2_swish",
    "shufflenet_v2_x0_5",
    "shufflenet_v2_x0_25",
    "shufflenet_v2_x0_33",
    "shufflenet_v2_x1_0",
    "shufflenet_v2_x1_5",
    "shufflenet_v2_x2_0",
    "squeezenet1_0",
    "squeezenet1_1",
    "vgg11",
    "vgg13",
    "vgg16",
    "vgg19",
    "wide_resnet50_2",
    "wide_resnet101_2",
]

aliases.install(__name__)
