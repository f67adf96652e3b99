"""Train LeNet on the sample of Fashion-MNIST that comes with Sampan."""

import sampan as paddle
from sampan.vision import transforms
from sampan.vision.datasets import FashionMNISTSample

paddle.seed(0)
transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.5], [0.5])])
train_set = FashionMNISTSample(mode="train", transform=transform)
test_set = FashionMNISTSample(mode="test", transform=transform)

model = paddle.Model(paddle.vision.models.LeNet())
optimizer = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
model.prepare(optimizer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy())
model.fit(train_set, batch_size=64, epochs=10, verbose=1)

accuracy = model.evaluate(test_set, batch_size=256, verbose=0)["acc"]
print(f"Test accuracy: {accuracy:.1%} ({len(train_set)} training and {len(test_set)} test images)")
