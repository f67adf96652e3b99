"""LeNet (LeCun et al., 1998), for 28 x 28 grey images."""

import sampan
from sampan import nn
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier


class LeNet(ImageClassifier):
    """Maps images [N, 1, 28, 28] to scores [N, num_classes].

    With `num_classes` 0 or less there is no head, and the output is features [N, 16, 5, 5].
    """

    _top = ("fc.0", "fc.1", "fc.2")

    def __init__(self, num_classes: int = 10) -> None:
        super().__init__(num_classes)
        self.features = nn.Sequential(
            nn.Conv2D(1, 6, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2D(2, 2),
            nn.Conv2D(6, 16, 5),
            nn.ReLU(),
            nn.MaxPool2D(2, 2),
        )
        if num_classes > 0:
            # Paddle's LeNet has no activations here, and its weights must give the same scores.
            self.fc = nn.Sequential(
                nn.Linear(400, 120), nn.Linear(120, 84), nn.Linear(84, num_classes)
            )

    def forward(self, inputs: Tensor) -> Tensor:
        x: Tensor = self.features(inputs)
        if self.num_classes > 0:
            x = self.fc(sampan.flatten(x, 1))
        return x
