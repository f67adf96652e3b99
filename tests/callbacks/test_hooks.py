import pytest

import sampan as paddle
from sampan.callbacks import Callback
from training import classification_arrays, dataset_of, prepared, stateful_network

DATA = dataset_of(*classification_arrays(25))


class Recorder(Callback):
    def __init__(self):
        self.calls = []
        for hook in filter(lambda name: name.startswith("on_"), dir(Callback)):
            setattr(
                self, hook, lambda *arguments, hook=hook: self.calls.append((hook[3:], *arguments))
            )

    def logs_of(self, hook):
        return [call[-1] for call in self.calls if call[0] == hook]


def test_hooks_come_in_order():
    recorder = Recorder()
    prepared().fit(DATA, DATA, (20, 25), epochs=2, eval_freq=2, verbose=0, callbacks=[recorder])
    epoch = ["epoch_begin", *["train_batch_begin", "update", "train_batch_end"] * 2, "epoch_end"]
    evaluation = ["eval_begin", "eval_batch_begin", "eval_batch_end", "eval_end"]
    assert [call[0] for call in recorder.calls] == [
        "train_begin",
        *epoch,
        *evaluation,
        *epoch,
        "train_end",
    ]
    assert [(logs["step"], logs["batch_size"]) for logs in recorder.logs_of("train_batch_end")] == [
        (0, 20),
        (1, 5),
    ] * 2
    assert recorder.params["steps"] == 2


def test_the_history_the_logs_and_evaluate_agree():
    recorder = Recorder()
    model = prepared(metrics=paddle.metric.Accuracy(topk=(1, 2)))
    history = model.fit(DATA, DATA, 10, epochs=2, verbose=0, callbacks=recorder)
    assert history["loss"] == [logs["loss"][0] for logs in recorder.logs_of("epoch_end")]
    assert history["eval_acc_top2"] == [logs["acc_top2"] for logs in recorder.logs_of("eval_end")]
    assert model.evaluate(DATA, 10, verbose=0).items() <= recorder.logs_of("eval_end")[-1].items()
    with pytest.raises(KeyError, match="eval_loss"):
        history["val_loss"]


def test_num_iters_counts_training_batches_across_epochs():
    recorder = Recorder()
    prepared().fit(DATA, DATA, 10, num_iters=7, verbose=0, callbacks=recorder)
    assert [logs["step"] for logs in recorder.logs_of("train_batch_end")] == [0, 1, 2, 0, 1, 2, 0]
    assert recorder.params["epochs"] == 3


def test_a_stop_ends_this_fit_only():
    class Stop(Callback):
        def on_train_batch_end(self, step, logs=None):
            self.model.stop_training = step == 1

    model, recorder = prepared(), Recorder()
    model.fit(DATA, batch_size=5, epochs=3, verbose=0, callbacks=[Stop(), recorder])
    assert len(recorder.logs_of("train_batch_end")) == 2
    assert model.fit(DATA, batch_size=5, epochs=3, verbose=0)["epoch"] == [0, 1, 2]


def test_evaluating_from_a_callback_disturbs_nothing():
    class Evaluate(Callback):
        def on_train_batch_end(self, step, logs=None):
            self.model.evaluate([classification_arrays(9)], verbose=0)
            self.model.eval_batch(*classification_arrays(9))
            self.model.predict_batch(classification_arrays(9)[0])

        on_train_begin = on_epoch_begin = on_epoch_end = on_train_batch_end

    class FreezeStatistics(Callback):
        def on_epoch_begin(self, epoch, logs=None):
            self.model.network[1].eval()

    def history(callbacks):
        model = prepared(stateful_network, metrics=paddle.metric.Accuracy())
        rows = model.fit(DATA, batch_size=5, epochs=2, verbose=0, callbacks=callbacks).rows
        return [{**row, "seconds": 0} for row in rows]

    assert history([FreezeStatistics(), Evaluate()]) == history(FreezeStatistics())


def test_values_are_not_read_while_nobody_looks():
    class Counting(paddle.metric.Accuracy):
        reads = 0

        def accumulate(self):
            self.reads += 1
            return super().accumulate()

    metric = Counting()
    prepared(metrics=metric).fit(DATA, batch_size=1, verbose=1)
    assert metric.reads == 1


@pytest.mark.parametrize("hook", ["on_train_begin", "on_epoch_begin", "on_epoch_end", "on_update"])
@pytest.mark.parametrize("method", ["prepare", "fit"])
def test_a_callback_cannot_replace_the_run_that_calls_it(hook, method):
    model, callback = prepared(), Callback()
    setattr(callback, hook, lambda *arguments: getattr(model, method)())
    with pytest.raises(RuntimeError, match=f"{method} cannot be called"):
        model.fit(DATA, batch_size=5, verbose=0, callbacks=callback)


def test_a_callback_that_is_lent_to_an_evaluation_goes_on_serving_fit():
    class Evaluate(Callback):
        def on_epoch_end(self, epoch, logs=None):
            self.model.evaluate(DATA, 25, verbose=0, callbacks=stopper)

    stopper = paddle.callbacks.EarlyStopping()
    history = prepared().fit(DATA, DATA, 5, 2, verbose=0, callbacks=[Evaluate(), stopper])
    assert stopper.best_value == min(history["eval_loss"])
