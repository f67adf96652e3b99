"""Whole jobs, each in a real Jupyter kernel."""

import contextlib
import shutil
import subprocess
import sys

import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel
from PIL import Image


class Kernel:
    def __init__(self, folder):
        self.manager, self.client = start_new_kernel(cwd=str(folder))

    def run(self, code, error=None, on_text=None):
        """Run a cell, and return what it printed. `on_text` sees that as it comes."""
        printed = []

        def hook(message):
            if message["msg_type"] == "stream":
                printed.append(message["content"]["text"])
                if on_text is not None:
                    on_text(printed[-1])

        reply = self.client.execute_interactive(
            code, output_hook=hook, timeout=900, stop_on_error=False
        )["content"]
        assert reply.get("ename") == error, "\n".join(reply.get("traceback", []))
        return "".join(printed + reply.get("traceback", []))


@contextlib.contextmanager
def kernel_in(folder):
    kernel = Kernel(folder)
    try:
        yield kernel
    finally:
        kernel.client.stop_channels()
        kernel.manager.shutdown_kernel(now=True)


PHOTOS = [
    """
import sampan as paddle
from sampan import callbacks, io, metric
from sampan.vision import datasets, models
paddle.seed(0)
photos = datasets.DatasetFolder("照片")
net = models.resnet18(pretrained=True, num_classes=len(photos.classes))
parts = io.random_split(photos, [0.8, 0.2], stratify=True, transforms=[net.augment, net.preprocess])
train = io.DataLoader(parts[0], batch_size=len(parts[0]) // 2, shuffle=True, skip_bad_samples=True)
val = io.DataLoader(parts[1], batch_size=8, skip_bad_samples=True)
paddle.show_batch(train)
""",
    """
model = paddle.Model(net)
optimizer = paddle.optimizer.Adam(5e-3, parameters=net.parameters())
model.prepare(optimizer, paddle.nn.CrossEntropyLoss(), metric.F1("macro"))
history = model.fine_tune(train, val, epochs=2, callbacks=callbacks.EarlyStopping("f1", patience=9))
assert model.evaluate(val)["f1"] == max(history["eval_f1"])
""",
    """
report = model.interpret(val)
report.plot_confusion_matrix(), report.plot_worst(4)
model.save("flowers.safetensors")
worst = report.worst(1)[0]
print(worst.path, worst.prediction, worst.confidence, sep="\\n", file=open("a", "w"))
""",
]
COLLEAGUE = """
import sampan as paddle
from sampan.vision import models, read_image
path, label, confidence = open("a").read().splitlines()
model = paddle.Model(models.resnet18(pretrained=True, num_classes=3))
model.load("flowers.safetensors")
(scores,) = model.predict_batch(model.network.preprocess(read_image(path)).unsqueeze(0))
assert model.classes[scores.argmax()] == label
assert abs(paddle.nn.functional.softmax(paddle.to_tensor(scores)).max() - float(confidence)) < 1e-4
"""


@pytest.mark.slow
def test_fine_tuning_on_messy_photos_with_every_cell_run_twice(flowers, tmp_path):
    for kind, name in {"daisy": "雏菊", "roses": "玫瑰", "tulips": "郁金香"}.items():
        (folder := tmp_path / "照片" / name).mkdir(parents=True)
        for photo in sorted((flowers / "train" / kind).iterdir())[:10]:
            shutil.copy(photo, folder / f"{photo.stem}.JPG")
        (folder / ".DS_Store").write_bytes(b"\0")
        (folder / "._a.jpg").write_bytes(b"\0")
    (folder / "broken.jpg").write_bytes(photo.read_bytes()[:300])
    (folder / "phone.HEIC").write_bytes(b"\0")
    with kernel_in(tmp_path) as kernel:
        printed = "".join(kernel.run(cell) for cell in PHOTOS for _ in range(2))
    assert "heic" in printed.lower() and "broken.jpg" in printed
    subprocess.run([sys.executable, "-c", COLLEAGUE], cwd=tmp_path, check=True)


LONG_SETUP = """
import numpy as np, time, sampan as paddle
from sampan import callbacks, io, nn
from sampan.vision import datasets, transforms

def flip(image):
    return transforms.ToTensor()(np.array(image)[:, :: np.random.choice([1, -1])].copy())

class Pace(callbacks.Callback):
    def on_update(self, updates):
        if updates == globals().get("wait_at"):
            print("waiting", flush=True)
            time.sleep(2)
        if updates == globals().get("lower_at"):
            optimizer.scale_lr(0.3)

paddle.seed(0)
data = io.Subset(datasets.FashionMNISTSample("train", flip), range(200))
test = io.Subset(datasets.FashionMNISTSample("test", transforms.ToTensor()), range(60))
net = nn.Sequential(nn.Conv2D(1, 4, 3, 2), nn.BatchNorm2D(4), nn.ReLU(), nn.Dropout(), nn.Flatten(),
                    nn.Linear(676, 10))
schedule = paddle.optimizer.lr.CosineAnnealingDecay(0.05, 30)
optimizer = paddle.optimizer.Momentum(schedule, parameters=net.parameters())
model = paddle.Model(net)
loss = lambda x, y: nn.functional.cross_entropy(x, y, soft_label=y.is_floating_point())
model.prepare(optimizer, loss, paddle.metric.Accuracy())

def fit(folder, workers, **options):
    mix = transforms.MixUp(num_classes=10)
    train = io.DataLoader(data, batch_size=10, shuffle=True, num_workers=workers, collate_fn=mix)
    best = callbacks.ModelCheckpoint(monitor="acc", keep_last=2)
    chosen = [Pace(), callbacks.EMA(), callbacks.CSVLogger(), best]
    return model.fit(train, io.DataLoader(test, batch_size=20), epochs=3, accumulate_grad_batches=2,
                     save_dir=folder, resume=True, checkpoint_every=4, callbacks=chosen, **options)

def keep(name):
    weights = np.concatenate([p.numpy().ravel() for p in net.parameters()])
    np.savez(name, weights=weights, history=model.history.to_pandas().drop(columns="seconds"))
"""


def test_a_long_run_that_is_stopped_changed_killed_and_moved(tmp_path):
    with kernel_in(tmp_path) as kernel:
        kernel.run(LONG_SETUP)
        kernel.run("lower_at = 7; fit('whole', 0); keep('whole'); del lower_at")
        kernel.run(LONG_SETUP)
        kernel.run("fit('run', 0, dry_run=True)")
        press_stop = lambda text: "waiting" in text and kernel.manager.interrupt_kernel()  # noqa: E731
        kernel.run("wait_at = 7; fit('run', 2)", "KeyboardInterrupt", press_stop)
        kernel.run("assert model.history['updates'] == [7]; model.evaluate(test, 20)")
        kernel.client.execute("optimizer.scale_lr(0.3); wait_at = 18; fit('run', 1)")
        while "waiting" not in kernel.client.get_iopub_msg(timeout=120)["content"].get("text", ""):
            pass
    (tmp_path / "run").rename(tmp_path / "moved")
    with kernel_in(tmp_path) as kernel:
        kernel.run(LONG_SETUP)
        assert "Warning" not in kernel.run("fit('moved', 3).plot(); keep('moved')")
    with np.load(tmp_path / "whole.npz") as whole, np.load(tmp_path / "moved.npz") as moved:
        np.testing.assert_equal(dict(moved), dict(whole))
    names = [sorted(x.name for x in (tmp_path / run).glob("[!.]*")) for run in ("moved", "whole")]
    assert names[0] == names[1]


RESEARCH = """
import gc, numpy as np, sampan as paddle
from sampan import io, nn
from sampan.nn import functional as F
from sampan.vision import read_image, transforms

class Scans(io.Dataset):
    augment = transforms.RandomHorizontalFlip(keys=("image", "mask"))
    def __len__(self): return 20
    def __getitem__(self, i):
        scan, mask = read_image(f"{i}.png", "gray", dtype="uint16"), read_image(f"{i}m.png", "mask")
        scan, mask = self.augment(((scan / 65535).astype("float32"), mask))
        return {"scan": scan.reshape(1, 16, 16), "mask": mask.reshape(16, 16).astype("int64")}

class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem, self.unused = nn.Conv2D(1, 8, 1), nn.Linear(2, 2)
        self.down = nn.Sequential(nn.MaxPool2D(2), nn.Conv2D(8, 4, 3, padding=1), nn.Tanh())
        self.up = nn.Conv2DTranspose(4, 2, 2, 2)
        self.fine, self.coarse = nn.Conv2D(10, 2, 1), nn.Conv2D(4, 2, 1)
        self.looks, self.floor = False, 1.0
    def forward(self, scan):
        x = self.stem((scan + self.floor).log()).tanh()
        if self.looks: print(float(x.max()))
        deep = self.down(x)
        coarse = F.interpolate(self.coarse(deep), scan.shape[2:], mode="bilinear")
        return {"mask": self.fine(paddle.concat([x, self.up(deep)], 1)), "coarse": coarse}

class DiceAndEntropy:
    weight = 1.0
    def __call__(self, outputs, mask):
        found, truth = F.softmax(outputs["mask"], 1)[:, 1], (mask == 1).astype("float32")
        dice = 1 - 2 * (found * truth).sum() / (found + truth).sum()
        entropy = sum(F.cross_entropy(x, mask, axis=1, ignore_index=255) for x in outputs.values())
        return {"dice": self.weight * dice, "entropy": entropy}

class Anneal(paddle.callbacks.Callback):
    def on_update(self, updates): self.model.loss.weight *= 0.99

def build():
    paddle.seed(0)
    model = paddle.Model(Net())
    metrics = {"mask": paddle.metric.MeanIoU(ignore_index=255)}
    optimizer = paddle.optimizer.Adam(0.1, parameters=model.parameters())
    model.prepare(optimizer, DiceAndEntropy(), metrics)
    return model
"""
BY_HAND = """
model = build()
model.summary({"scan": (1, 1, 16, 16)})
corner = paddle.to_tensor([[[255, 0, 1], [1, 1, 0], [0, 1, 255]]])
scores = paddle.to_tensor(np.sin(np.arange(18.0)).reshape(1, 2, 3, 3), stop_gradient=False)
assert paddle.autograd.gradcheck(lambda x: sum(model.loss({"mask": x}, corner).values()), [scores])
model.fit(Scans(), batch_size=4, epochs=12, num_workers=2, callbacks=Anneal())
twin, loader = build(), io.DataLoader(Scans(), batch_size=4, shuffle=True)
for batch in (batch for _ in range(12) for batch in loader):
    sum(twin.loss(twin.network(batch["scan"]), batch["mask"]).values()).backward()
    twin._optimizer.step(), twin._optimizer.clear_grad()
    twin.loss.weight *= 0.99
for a, b in zip(model.parameters(), twin.parameters()):
    np.testing.assert_allclose(a.numpy(), b.numpy(), atol=1e-3)
assert model.evaluate(Scans(), 4)["mask_miou"] > 0.9
for i, outputs in enumerate(model.predict_batches(Scans(), 5)):
    np.save(f"found{i}", outputs["mask"].argmax(1))
"""
FOLDS = """
used = []
for fold in range(5):
    model = build()
    model.fit(io.Subset(Scans(), np.flatnonzero(np.arange(20) % 5 != fold)), None, 4, verbose=0)
    used.append(paddle.runtime.memory()["allocated"])
assert used[4] <= used[0], used
"""


def test_segmentation_with_a_loss_that_is_edited_live(tmp_path):
    generator = np.random.default_rng(0)
    for i in range(20):
        scan = generator.integers(0, 65536, (16, 16), np.uint16)
        mask = Image.fromarray(np.where(np.eye(16), 255, scan > 30000).astype(np.uint8))
        mask.putpalette(list(range(256)) * 3)
        Image.fromarray(scan).save(tmp_path / f"{i}.png")
        mask.save(tmp_path / f"{i}m.png")
    with kernel_in(tmp_path) as kernel:
        for cell in RESEARCH, BY_HAND, FOLDS:
            kernel.run(cell)
        misfit = kernel.run("model.network(paddle.ones([1, 2, 16, 16]))", "ValueError")
        assert "in layer stem" in misfit and "scan" in misfit
        looked = kernel.run("model.network.looks = True; model.fit([next(iter(loader))], epochs=3)")
        assert len(list(map(float, looked.split()))) == 3
        kernel.run("good = [p.numpy() for p in model.parameters()]; model.network.floor = -0.5")
        report = kernel.run("model.fit(Scans(), batch_size=4, shuffle=False)", "FloatingPointError")
        assert "log" in report and "train batch 0" in report and "[0, 1, 2, 3]" in report
        kernel.run("assert all((p.numpy() == x).all() for p, x in zip(model.parameters(), good))")
