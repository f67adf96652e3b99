"""The ResNet-9 of fast CIFAR-10 training, for any toolkit."""

from typing import Any


def resnet9(nn: Any, layer: Any, conv: Any, norm: Any, pool: Any, global_pool: Any) -> Any:
    """`layer` is the toolkit's base class, and `conv(inputs, outputs)` is 3 x 3 with no bias."""

    def unit(inputs: int, outputs: int) -> Any:
        return nn.Sequential(conv(inputs, outputs), norm(outputs), nn.ReLU())

    class Residual(layer):  # type: ignore[misc]
        def __init__(self, width: int) -> None:
            super().__init__()
            self.body = nn.Sequential(unit(width, width), unit(width, width))

        def forward(self, x: Any) -> Any:
            return x + self.body(x)

    return nn.Sequential(
        unit(3, 64),
        *(unit(64, 128), pool(2), Residual(128)),
        *(unit(128, 256), pool(2)),
        *(unit(256, 512), pool(2), Residual(512)),
        *(global_pool(1), nn.Flatten(), nn.Linear(512, 10)),
    )
