"""A subclass that replaces the step."""

import numpy as np
import pytest

import sampan as paddle
from sampan import nn
from sampan.nn import functional as F
from training import assert_identical, classification_arrays, dataset_of, prepared, state_of

FEATURES, LABELS = classification_arrays(40)
DATA = dataset_of(FEATURES)


def critic_loss(critic, real, fake):
    return (critic(real) - 1).square().mean() + critic(fake.detach()).square().mean()


def maker_loss(critic, fake):
    return (critic(fake) - 1).square().mean()


class GAN(paddle.Model):
    def __init__(self):
        paddle.seed(0)
        maker = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1D(8), nn.ReLU(), nn.Linear(8, 6))
        critic = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 1))
        super().__init__(nn.LayerList([maker, critic]))
        parts = {"maker": maker, "critic": critic}
        self.prepare(
            {k: paddle.optimizer.Adam(parameters=v.parameters()) for k, v in parts.items()}
        )
        self.count = 0
        self.spoil = lambda loss: loss

    def train_step(self, batch):
        (real,), (maker, critic) = batch, self.network
        fake = maker(paddle.randn([len(real), 3]))
        losses = {"critic": critic_loss(critic, real, fake)}
        self.minimize(losses["critic"], "critic")
        if self.count % 3 != 1:
            losses["maker"] = self.spoil(maker_loss(critic, fake))
            self.minimize(losses["maker"], self.optimizers["maker"])
        self.count += 1
        return losses

    def state(self):
        states = [self.network.state_dict(), *(x.state_dict() for x in self.optimizers.values())]
        return [v.numpy() for state in states for v in state.values() if paddle.is_tensor(v)]


def test_a_gan_equals_its_eager_loop():
    model = GAN()
    history = model.fit(DATA, batch_size=8, verbose=0)
    twin = GAN()
    (maker, critic), losses = twin.network, []
    for step, (real,) in enumerate(paddle.io.DataLoader(DATA, batch_size=8, shuffle=True)):
        fake = maker(paddle.randn([8, 3]))
        critic_loss(critic, real, fake).backward()
        twin.optimizers["critic"].step()
        if step % 3 != 1:
            losses.append(maker_loss(critic, fake))
            losses[-1].backward()
            twin.optimizers["maker"].step()
        twin.network.clear_gradients()
    assert_identical(model.state(), twin.state())
    assert history["maker"] == [pytest.approx(np.mean([float(loss) for loss in losses]))]
    assert history["lr_critic"] == [0.001]


def test_a_gan_resumes_saves_and_loads(tmp_path):
    whole = GAN()
    whole.fit(DATA, batch_size=8, epochs=2, verbose=0)
    for iterations in 4, 10:
        model = GAN()
        model.fit(DATA, None, 8, num_iters=iterations, save_dir=tmp_path, resume=True, verbose=0)
    assert_identical(model.state(), whole.state())
    (loaded := GAN()).load(tmp_path / "final")
    assert_identical(loaded.state(), whole.state())


def test_a_bad_second_loss_takes_back_the_first_update():
    model = GAN()
    model.fit(DATA, batch_size=20, verbose=0)
    before = model.state()
    model.spoil = lambda loss: (-loss).log()
    with pytest.raises(FloatingPointError, match="log"):
        model.fit(DATA, batch_size=20, verbose=0)
    assert_identical(model.state(), before)


class ByHand(paddle.Model):
    def train_step(self, batch):
        features, labels = batch
        logits = self.network(features)
        loss = F.cross_entropy(logits, labels)
        loss.backward()
        self._optimizer.step()
        self._optimizer.clear_grad()
        self.measure(logits, labels)
        return loss


class OwnLoss(paddle.Model):
    def compute_loss(self, batch):
        features, labels = batch
        self.measure(logits := self.network(features), labels)
        return F.cross_entropy(logits, labels)


class Inherited(paddle.Model):
    def train_step(self, batch):
        return super().train_step(batch)


def fitted(kind, **options):
    model = prepared(metrics=paddle.metric.Accuracy())
    model.__class__ = kind
    data = dataset_of(FEATURES, LABELS)
    (row,) = model.fit(data, data, 8, verbose=0, **options).rows
    return [*state_of(model), np.array([row["loss"], row["acc"], row["eval_acc"]])]


@pytest.mark.parametrize("kind", [ByHand, OwnLoss, Inherited])
def test_the_usual_step_written_out_gives_the_same(kind):
    assert_identical(fitted(kind), fitted(paddle.Model))


def test_own_steps_accumulate_or_say_why_not():
    options = {"accumulate_grad_batches": 2}
    for kind in OwnLoss, Inherited:
        assert_identical(fitted(kind, **options), fitted(paddle.Model, **options))
    with pytest.raises(RuntimeError, match="must call self.minimize"):
        fitted(ByHand, **options)
    with pytest.raises(RuntimeError, match="one call of minimize"):
        GAN().fit(DATA, batch_size=8, verbose=0, **options)


def test_the_usual_step_uses_every_optimizer():
    model, twin = prepared(), prepared()
    parts = [paddle.optimizer.Adam(0.02, parameters=model.network[i].parameters()) for i in (0, 2)]
    model.prepare(parts, nn.CrossEntropyLoss())
    for each in model, twin:
        each.fit([(FEATURES, LABELS)] * 3, verbose=0)
    assert_identical(*([p.numpy() for p in each.parameters()] for each in (model, twin)))
