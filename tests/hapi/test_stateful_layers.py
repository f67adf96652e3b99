"""Networks whose layers, losses and optimizers keep state resume and roll back exactly."""

import numpy as np
import pytest

import sampan as paddle
from sampan import nn, optimizer
from sampan.nn import functional as F
from sampan.nn.utils import spectral_norm, weight_norm
from training import assert_identical

RANDOM = np.random.default_rng(0)
WORDS = RANDOM.integers(1, 30, (2, 4, 5)) * (np.arange(5) < RANDOM.integers(1, 6, (2, 4, 1)))
SENTENCES = [(paddle.to_tensor(words), paddle.to_tensor(words[:, 0] % 3)) for words in WORDS]
IMAGES = [(paddle.to_tensor(images),) for images in RANDOM.random((2, 4, 1, 4, 4), np.float32)]


class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(30, 4, padding_idx=0, sparse=True)
        self.lstm = nn.LSTM(4, 4, 2, dropout=0.2)
        self.head = nn.Sequential(nn.RReLU(), weight_norm(nn.Linear(4, 3)))

    def forward(self, words):
        _, (hidden, _) = self.lstm(self.table(words), sequence_length=(words != 0).sum(1))
        return self.head(hidden[-1])


class Encoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(30, 4, max_norm=0.3)
        self.blocks = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 2)
        self.head = nn.Linear(4, 3)

    def forward(self, words):
        return self.head(self.blocks(self.table(words), (words != 0)[:, None, None])[:, 0])


class Triplets(nn.Linear):
    def forward(self, images):
        return super().forward(images).unbind(2)[:3]


class GAN(paddle.Model):
    def train_step(self, batch):
        maker, critic = self.network
        fake = maker(paddle.randn([4, 2, 1, 1]))
        critic_loss = (F.softplus(-critic(batch[0])) + F.softplus(critic(fake.detach()))).mean()
        self.minimize(critic_loss, "critic")
        maker_loss = F.softplus(-critic(fake)).mean()
        self.minimize(maker_loss, "maker")
        return {"critic": critic_loss, "maker": maker_loss}


def state_of(model):
    owners = [model.network, *model._steps.optimizers.values()]
    values = [value for owner in owners for value in owner.state_dict().values()]
    return [value.numpy() for value in values if paddle.is_tensor(value)]


def classifier(network, rule, **settings):
    model = paddle.Model(network)
    loss = nn.CrossEntropyLoss(label_smoothing=0.1)
    model.prepare(rule(0.01, parameters=model.parameters(), **settings), loss)
    return model, SENTENCES


def recurrent():
    return classifier(Recurrent(), optimizer.Adam, lazy_mode=True)


def encoder():
    return classifier(Encoder(), optimizer.NAdam)


def adversarial():
    maker = nn.Sequential(nn.Conv2DTranspose(2, 3, 2), nn.ReLU(), nn.Conv2DTranspose(3, 1, 2, 2))
    critic = nn.Sequential(spectral_norm(nn.Conv2D(1, 3, 4)), nn.LeakyReLU())
    model = GAN(nn.LayerList([maker, critic]))
    parts = {"maker": maker, "critic": critic}
    model.prepare({k: optimizer.RMSProp(0.01, parameters=x.parameters()) for k, x in parts.items()})
    return model, IMAGES


def with_a_distance_function():
    model = paddle.Model(Triplets(4, 2))
    loss = nn.TripletMarginWithDistanceLoss(lambda a, b: (a - b).abs().mean(-1))
    model.prepare(optimizer.Rprop(parameters=model.parameters()), loss)
    return model, IMAGES


@pytest.mark.parametrize("make", [recurrent, encoder, adversarial, with_a_distance_function])
def test_a_resumed_run_equals_the_unbroken_one(make, tmp_path):
    def trained(seed, epochs, **settings):
        paddle.seed(seed)
        model, batches = make()
        model.fit(batches, epochs=epochs, verbose=0, **settings)
        return state_of(model)

    trained(0, 1, save_dir=tmp_path)
    assert_identical(trained(1, 2, save_dir=tmp_path, resume=True), trained(0, 2))


@pytest.mark.parametrize("make", [recurrent, encoder, adversarial])
def test_a_failed_step_changes_nothing(make):
    model, batches = make()
    model.fit(batches, verbose=0)
    before = state_of(model)
    inputs, *labels = batches[0]
    with pytest.raises((ValueError, IndexError, FloatingPointError), match=r"label|finite|NaN"):
        model.train_batch(inputs if labels else inputs * np.nan, [each + 3 for each in labels])
    assert_identical(state_of(model), before)


@pytest.mark.parametrize("make", [recurrent, encoder])
def test_planned_steps_equal_a_plain_loop(make):
    paddle.seed(0)
    planned, batches = make()
    for batch in batches:
        planned.train_batch(*batch)
    paddle.seed(0)
    plain, _ = make()
    for words, labels in batches:
        F.cross_entropy(plain.network(words), labels, label_smoothing=0.1).backward()
        plain._optimizer.step()
        plain._optimizer.clear_grad()
    assert_identical(state_of(plain), state_of(planned))


def test_a_search_for_a_rate_that_rprop_would_ignore_is_refused():
    model, batches = classifier(Encoder(), optimizer.Rprop)
    with pytest.raises(TypeError, match="only its first step"):
        model.lr_find(batches)
