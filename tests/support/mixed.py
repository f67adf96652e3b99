"""A run in float16 whose gradients overflow at chosen steps, and what it should give."""

import numpy as np

import sampan as paddle
from sampan import amp, nn
from sampan.nn import functional as F
from training import classification_arrays, plain_network

SCALING = {"init_loss_scaling": 256.0, "incr_every_n_steps": 3}
POISONED = (0, 4, 5, 11)


def batches(poisoned=POISONED, count=12):
    features, labels = classification_arrays(8 * count)
    pairs = zip(np.split(features, count), np.split(labels, count), strict=True)
    return [
        [x, y, np.array([1e30 if step in poisoned else 0], np.float32)]
        for step, (x, y) in enumerate(pairs)
    ]


def loss_of(logits, labels, poison):
    """The poison leaves the value alone, and makes the gradient overflow."""
    return F.cross_entropy(logits, labels) + ((logits - logits.detach()) * poison).mean()


def prepared(configs=SCALING, kind=paddle.Model, build=plain_network):
    paddle.seed(0)
    model = kind(build())
    schedule = paddle.optimizer.lr.ExponentialDecay(0.05, 0.9)
    clip = nn.ClipGradByGlobalNorm(0.5)
    optimizer = paddle.optimizer.Adam(schedule, parameters=model.parameters(), grad_clip=clip)
    model.prepare(optimizer, loss_of, amp_configs=configs)
    return model


def by_hand(data):
    """The definition, in which the host decides everything at once."""
    model, scale, clean, rates = prepared(None), 256.0, 0, []
    optimizer = model._optimizer
    for batch in data:
        features, *labels = map(paddle.to_tensor, batch)
        with amp.auto_cast():
            logits = model.network(features)
        (loss_of(logits.astype("float32"), *labels) * scale).backward()
        if all(np.isfinite(p.grad.numpy()).all() for p in model.parameters()):
            for parameter in model.parameters():
                parameter.grad = parameter.grad / scale
            optimizer.step()
            optimizer.scheduler.step()
            scale, clean = (scale * 2, 0) if clean == 2 else (scale, clean + 1)
        else:
            scale, clean = scale / 2, 0
        optimizer.clear_grad()
        rates.append(optimizer.get_lr())
    return model, scale, rates
