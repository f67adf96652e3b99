# ruff: noqa: NPY002
"""A run that is broken off and resumed ends as the unbroken one does."""

import datetime
import errno
import os
import pickle
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import resumable
import sampan as paddle
from resumable import BATCHES, EPOCHS, Noisy, build, fit
from sampan import callbacks
from training import assert_identical, classification_arrays, dataset_of, prepared, state_of

DATA = dataset_of(*classification_arrays(40))


class Crash(BaseException):
    pass


def at_call(count, action):
    """A callback that acts at that call of any of its hooks."""
    callback = callbacks.Callback()

    def hook(*arguments):
        nonlocal count
        count -= 1
        if count == 0:
            action()

    for name in dir(callbacks.Callback):
        if name.startswith("on_"):
            setattr(callback, name, hook)
    return callback


def crash():
    raise Crash


def interrupt():
    signal.raise_signal(signal.SIGINT)


def crashed(folder, count=30, **options):
    with pytest.raises(Crash):
        fit(build(), folder, at_call(count, crash), **options)


VARIANTS = {
    "plain": {},
    "accumulating": {"accumulate_grad_batches": 4, "eval_every": 1},
    "num_iters": {"num_iters": 14, "eval_every": 4, "checkpoint_every": 3},
}


def run_or_none(error, *arguments, **options):
    try:
        return fit(*arguments, **options)
    except error:
        return None


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_crash_in_any_hook_changes_nothing(variant, tmp_path):
    options = VARIANTS[variant]
    expected = fit(build(), tmp_path / "whole", **options)
    for count in range(1, 1000, 7):
        folder = tmp_path / str(count)
        if run_or_none(Crash, build(), folder, at_call(count, crash), **options):
            break
        assert_identical(fit(build(), folder, **options), expected)
    assert count > 60


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("where", ["same model", "same model, no folder", "new model"])
def test_an_interrupt_in_any_hook_changes_nothing(variant, where, tmp_path):
    options = {**VARIANTS[variant], "checkpoint_every": None}
    expected = fit(build(), None, **options)
    for count in range(1, 66, 7):
        model, folder = build(), None if "no folder" in where else tmp_path / str(count)
        with pytest.raises(KeyboardInterrupt):
            fit(model, folder, at_call(count, interrupt), **options)
        assert model.history["updates"][-1] == model.progress.updates
        paddle.rand([3]), np.random.rand()
        model = build() if where == "new model" else model
        assert_identical(fit(model, folder, **options, resume=True), expected)


def test_a_model_that_crashed_resumes_from_the_checkpoint(tmp_path):
    model = build()
    with pytest.raises(Crash):
        fit(model, tmp_path, at_call(60, crash), checkpoint_every=4)
    assert_identical(fit(model, tmp_path), fit(build(), None))


def test_used_samples_are_not_read_again(tmp_path):
    whole, rest = Noisy(), Noisy()
    fit(build(), None, data=whole)
    fit(build(), tmp_path, time_limit=1e-9)
    fit(build(), tmp_path, data=rest)
    assert rest.reads == whole.reads[8:]


def test_a_run_in_slices_of_time_from_a_folder_that_moves(tmp_path):
    folder = tmp_path / "0"
    for updates in range(1, EPOCHS * BATCHES + 1):
        model = build()
        fit(model, folder, time_limit=datetime.timedelta(microseconds=1))
        assert model.progress.updates == updates
        folder = folder.rename(tmp_path / str(updates))
    assert_identical(fit(build(), folder), fit(build(), None))


@pytest.mark.parametrize("first", [{"epochs": 1}, {"num_iters": 8}, {}])
def test_a_finished_run_goes_on_if_more_is_asked(first, tmp_path):
    fit(build(), tmp_path, **first)
    assert_identical(fit(build(), tmp_path), fit(build(), None))


class Shuffled:
    def __iter__(self):
        features, labels = classification_arrays(40)
        for rows in np.random.permutation(40).reshape(8, 5):
            yield features[rows], labels[rows]


class Stream(paddle.io.IterableDataset):
    def __iter__(self):
        yield from zip(*classification_arrays(40), strict=True)


@pytest.mark.parametrize(
    "make",
    [
        Shuffled,
        lambda: paddle.io.DataLoader(Stream(), batch_size=6),
        lambda: [classification_arrays(5, seed) for seed in range(7)],
        lambda: paddle.io.DataLoader(
            DATA, batch_sampler=paddle.io.DistributedBatchSampler(DATA, 6, shuffle=True)
        ),
    ],
    ids=["own iterable", "stream", "list", "sampler with state"],
)
def test_other_kinds_of_data_resume(make, tmp_path):
    options = {"batch_size": 1, "accumulate_grad_batches": 3}
    expected = fit(build(), None, data=make(), **options)
    for count in 12, 70, 130:
        crashed(tmp_path / str(count), count, data=make(), **options)
        assert_identical(fit(build(), tmp_path / str(count), data=make(), **options), expected)


def test_an_iterator_goes_on_from_where_it_was_interrupted():
    def trained(*extra):
        model, batches = prepared(), (classification_arrays(5, seed) for seed in range(9))
        try:
            model.fit(batches, verbose=0, callbacks=extra)
        except KeyboardInterrupt:
            model.fit(batches, verbose=0, resume=True)
        return state_of(model)

    assert_identical(trained(at_call(12, interrupt)), trained())


def test_a_rate_lowered_after_an_interrupt_lasts_through_a_new_process(tmp_path):
    def lowered(model):
        model._optimizer.scale_lr(0.1)

    model = build()
    with pytest.raises(KeyboardInterrupt):
        fit(model, tmp_path, at_call(13, interrupt))
    assert model.progress.updates == 4
    lowered(model)
    with pytest.raises(Crash):
        fit(model, tmp_path, at_call(40, crash))

    class Lower(callbacks.Callback):
        def on_train_batch_end(self, step, logs=None):
            if self.model.progress.updates == 4:
                lowered(self.model)

    assert_identical(fit(build(), tmp_path), fit(build(), None, Lower()))


def test_a_changed_setting_is_reported_once_and_used(tmp_path):
    crashed(tmp_path)
    model = build(0.001)
    with pytest.warns(UserWarning, match="base_lr was 0.05 and is 0.001"):
        fit(model, tmp_path, time_limit=1e-9)
    fit(model := build(0.001), tmp_path)
    assert max(model.history["lr"][1:]) < 0.001


def test_a_finished_run_is_not_passed_off_as_one_with_other_settings(tmp_path):
    fit(build(), tmp_path)
    with pytest.raises(ValueError, match="has finished, with other settings"):
        fit(build(0.001), tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": Noisy(45)}, "number of samples was 44 and is 45"),
        ({"batch_size": 4}, "batch size was 8 and is 4"),
        ({"shuffle": False}, "sampler was 'RandomSampler'"),
        ({"accumulate_grad_batches": 2}, "accumulate_grad_batches was 1 and is 2"),
    ],
)
def test_other_data_is_refused_unless_asked_for(options, message, tmp_path):
    crashed(tmp_path, 40)
    model = build()
    before = state_of(model)
    with pytest.raises(ValueError, match=message):
        fit(model, tmp_path, **options)
    assert_identical(state_of(model), before)
    with pytest.warns(UserWarning, match=message):
        fit(model, tmp_path, **options, resume="anyway")
    assert model.history["epoch"] == [0, 1, 2]


def test_another_split_of_the_same_size_is_refused(tmp_path):
    def fold(start):
        data = paddle.io.Subset(DATA, range(start, start + 20))
        prepared().fit(data, batch_size=5, save_dir=tmp_path, resume=True, verbose=0)

    fold(0)
    with pytest.raises(ValueError, match="checksum of the data"):
        fold(20)


def test_another_network_is_refused(tmp_path):
    crashed(tmp_path)
    with pytest.raises(ValueError, match=r"body.0.weight is float32 \[6, 8\] in the checkpoint"):
        prepared().fit(Noisy(), batch_size=8, save_dir=tmp_path, resume=True)


def test_a_callback_that_is_left_out_is_reported(tmp_path):
    crashed(tmp_path)
    with pytest.warns(UserWarning, match="EarlyStopping is left out"):
        build().fit(Noisy(), Noisy(20, 1), 8, EPOCHS, save_dir=tmp_path, resume=True, verbose=0)


def saved(folder):
    return {path.name: path.read_bytes() for path in (folder / "checkpoints").glob("[!.]*")}


def test_a_fresh_run_leaves_an_unfinished_one_alone(tmp_path):
    crashed(tmp_path)
    before = saved(tmp_path)
    assert len(before) == 2
    with pytest.raises(FileExistsError, match="resume=True"):
        fit(build(), tmp_path, resume=False)
    assert saved(tmp_path) == before


def test_the_interrupted_model_may_start_afresh_and_its_checkpoint_is_kept(tmp_path):
    model = prepared()
    with pytest.raises(KeyboardInterrupt):
        model.fit(DATA, save_dir=tmp_path, callbacks=at_call(9, interrupt), verbose=0)
    (before,) = saved(tmp_path).values()
    assert model.fit(DATA, save_dir=tmp_path, verbose=0)["updates"] == [40]
    assert before in saved(tmp_path).values()


def test_a_fresh_run_is_never_mistaken_for_the_finished_one_before_it(tmp_path):
    fit(build(0.001), tmp_path)
    crashed(tmp_path, 3, resume=False)
    assert_identical(fit(build(), tmp_path), fit(build(), None))


def test_two_runs_cannot_share_a_folder(tmp_path):
    second = at_call(5, lambda: prepared().fit(DATA, save_dir=tmp_path, resume=True))
    with pytest.raises(RuntimeError, match="another run is using"):
        fit(build(), tmp_path, second)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path):
    def damage(path):
        content = bytearray(path.read_bytes())
        content[-9] ^= 1
        path.write_bytes(content)

    crashed(tmp_path / "one")
    shutil.copytree(tmp_path / "one", tmp_path / "both")
    damage(max((tmp_path / "one" / "checkpoints").glob("0*")))
    with pytest.warns(UserWarning, match="cannot be resumed from"):
        assert_identical(fit(build(), tmp_path / "one"), fit(build(), None))
    for path in (tmp_path / "both" / "checkpoints").glob("0*"):
        damage(path)
    with pytest.raises(ValueError, match="cannot be resumed from"):
        fit(build(), tmp_path / "both")


def test_a_later_version_is_refused(tmp_path):
    crashed(tmp_path)
    path = max((tmp_path / "checkpoints").glob("0*"))
    paddle.save({**paddle.load(path), "sampan_checkpoint": 2}, path)
    with pytest.raises(ValueError, match="version 2; upgrade"):
        fit(build(), tmp_path)


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    fill = at_call(13, lambda: monkeypatch.setattr(os, "fsync", full))
    with pytest.raises(OSError, match="No space.*00000004.safetensors"):
        fit(model := build(), tmp_path, fill)
    monkeypatch.undo()
    assert not list(tmp_path.rglob("*.partial"))
    assert_identical(fit(model, tmp_path), fit(build(), None))


def test_a_folder_that_cannot_be_made_fails_before_the_first_step(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        fit(build(), tmp_path / "file" / "run", at_call(1, crash))


def test_checkpoints_follow_the_clock(tmp_path):
    crashed(tmp_path / "default", checkpoint_every=None)
    crashed(tmp_path / "often", checkpoint_every=datetime.timedelta(0))
    assert not saved(tmp_path / "default") and saved(tmp_path / "often")


def test_a_second_interrupt_stops_at_once():
    def twice(logits, labels):
        interrupt()
        interrupt()
        pytest.fail("training went on")

    model = prepared(loss=twice)
    before = state_of(model)
    with pytest.raises(KeyboardInterrupt):
        model.fit(DATA, verbose=0)
    assert_identical(state_of(model), before)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_the_users_own_handler_runs_after_the_save(tmp_path):
    seen = []
    earlier = signal.signal(signal.SIGTERM, lambda *_: seen.append(list(saved(tmp_path))))
    try:
        term = at_call(13, lambda: signal.raise_signal(signal.SIGTERM))
        result = fit(build(), tmp_path, term, checkpoint_every=None)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert seen == [["00000004.safetensors"]]
    assert_identical(result, fit(build(), None))


def test_a_model_pickles_with_its_callbacks_before_and_after_training(tmp_path):
    chosen = [
        resumable.Anneal(),
        callbacks.ProgBarLogger(),
        callbacks.WeightAveraging(),
        callbacks.EarlyStopping(patience=9),
        callbacks.ReduceLROnPlateau(),
        callbacks.ModelCheckpoint(keep_best=2),
        callbacks.CSVLogger(tmp_path / "log.csv"),
        callbacks.TensorBoard(tmp_path / "events"),
    ]
    model = build()
    for _ in range(2):
        results = []
        for each, own in pickle.loads(pickle.dumps((model, chosen))), (model, chosen):
            paddle.seed(1), np.random.seed(1), resumable.random.seed(1)
            each.fit(Noisy(), Noisy(20, 1), 8, 2, save_dir=tmp_path, callbacks=own)
            results.append(state_of(each))
        assert_identical(*results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resume": True}, "needs a save_dir"),
        ({"resume": "runs/a"}, "True, False or"),
        ({"checkpoint_every": 5}, "needs a save_dir"),
        ({"checkpoint_every": 0.5, "save_dir": "unused"}, "updates or a datetime.timedelta"),
        ({"eval_every": 5}, "needs eval_data"),
        ({"time_limit": "1h"}, "seconds or a timedelta"),
    ],
)
def test_misuse_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        prepared().fit(DATA, **options)


@pytest.mark.parametrize(("has_folder", "resume"), [(False, True), (True, True), (True, False)])
def test_a_callback_that_refuses_to_begin_loses_nothing(has_folder, resume, tmp_path):
    class Refuse(callbacks.Callback):
        def on_train_begin(self, logs=None):
            raise Crash

    model, folder = build(), tmp_path if has_folder else None
    with pytest.raises(KeyboardInterrupt):
        fit(model, folder, at_call(30, interrupt))
    history = model.history
    with pytest.raises(Crash):
        fit(model, folder, Refuse(), resume=resume)
    assert model.history is history
    assert_identical(fit(model, folder, resume=True), fit(build(), None))


def test_an_interrupt_in_the_last_evaluation_resumes_without_a_folder():
    model, stopper = build(), callbacks.Callback()
    stopper.on_eval_batch_end = lambda *arguments: interrupt()
    with pytest.raises(KeyboardInterrupt):
        fit(model, None, stopper, num_iters=4)
    assert_identical(fit(model, None, num_iters=4, resume=True), fit(build(), None, num_iters=4))


def test_a_first_evaluation_that_is_abandoned_leaves_no_trace_in_a_callback():
    class Collect(callbacks.Callback):
        def __init__(self):
            self.steps = []

        def on_eval_batch_end(self, step, logs=None):
            self.steps.append(step)

    model, collect, stopper = build(), Collect(), callbacks.Callback()
    stopper.on_eval_batch_end = lambda *arguments: interrupt()
    with pytest.raises(KeyboardInterrupt):
        fit(model, None, collect, stopper, epochs=1)
    fit(model, None, collect, epochs=1, resume=True)
    assert collect.steps == [0, 1, 2]


class Record(list):
    copies = 0

    def __deepcopy__(self, memo):
        Record.copies += 1
        return list(self)


def test_a_record_of_training_is_not_copied_at_each_evaluation():
    recorder = callbacks.Callback()
    recorder.updates = Record()
    recorder.on_update = recorder.updates.append
    prepared().fit(DATA, DATA, batch_size=20, epochs=3, callbacks=recorder, verbose=0)
    assert (len(recorder.updates), Record.copies) == (6, 0)


@pytest.mark.parametrize(
    ("loss", "held_out", "message"),
    [
        ({"label_smoothing": 0.1}, 0, "label_smoothing was 0.0 and is 0.1"),
        ({"weight": paddle.ones([4])}, 0, "loss's weight was None"),
        ({}, 1, "evaluation data"),
    ],
)
def test_another_loss_setting_or_evaluation_set_is_reported(loss, held_out, message, tmp_path):
    def run(epochs, loss, seed):
        model = prepared(loss=paddle.nn.CrossEntropyLoss(**loss))
        data = dataset_of(*classification_arrays(16, seed))
        model.fit(DATA, data, (20, 4 * epochs), epochs, save_dir=tmp_path, resume=True, verbose=0)

    run(1, {}, 0)
    run(2, {}, 0)
    with pytest.raises(ValueError, match=message):
        run(2, loss, held_out)
    with pytest.warns(UserWarning, match=message):
        run(3, loss, held_out)
    run(3, loss, held_out)


@pytest.mark.parametrize("less", [{"epochs": 1}, {"num_iters": 2}])
def test_asking_for_less_does_not_finish_a_longer_run(less, tmp_path):
    crashed(tmp_path, 45)
    with pytest.warns(UserWarning, match="more than epochs or num_iters"):
        fit(build(), tmp_path, **less)
    with pytest.raises(FileExistsError):
        fit(build(), tmp_path, resume=False)
    assert_identical(fit(build(), tmp_path), fit(build(), None))


@pytest.mark.filterwarnings("error")
def test_a_stored_checkpoint_of_version_1_still_resumes(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    stored = Path(__file__).with_name("checkpoint_version_1.safetensors")
    shutil.copy(stored, tmp_path / "checkpoints" / "00000009.safetensors")
    data = Noisy()
    for resumed, whole in zip(fit(build(), tmp_path, data=data), fit(build(), None), strict=True):
        # Another processor may have made it. Adam magnifies the rounding of a bias before a norm.
        np.testing.assert_allclose(resumed, whole, atol=0.3 if whole.shape == (8,) else 0.02)
    assert len(data.reads) == 20 + 44
