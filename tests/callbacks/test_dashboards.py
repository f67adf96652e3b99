"""VisualDL and wandb against stand-ins, and TensorBoard and VisualDL against their own readers."""

import pickle
import sys
from unittest import mock

import pytest

from sampan.callbacks import TensorBoard, VisualDL, WandbCallback
from steering import Copier, fit
from training import prepared

pytestmark = pytest.mark.filterwarnings("ignore:.*Copier is left out")

RESUMING = {"checkpoint_every": 5, "resume": True}


@pytest.fixture
def wandb(monkeypatch):
    module = mock.MagicMock(run=None)
    module.init.return_value.__enter__.return_value.id = "abc"
    monkeypatch.setitem(sys.modules, "wandb", module)
    return module


def test_wandb_gets_the_values_and_a_resumed_fit_the_same_run(wandb, tmp_path):
    callback, copier = WandbCallback("birds", mode="offline", tags=["a"]), Copier(tmp_path / "run")
    history = fit(prepared(), callback, copier, save_dir=copier.folder, **RESUMING)
    settings, context = (
        {"project": "birds", "mode": "offline", "tags": ["a"]},
        wandb.init.return_value,
    )
    wandb.init.assert_called_once_with(**settings)
    context.__exit__.assert_called_once()
    last = {"eval/loss": history["eval_loss"][-1], "updates": 12}
    context.__enter__.return_value.log.assert_called_with(last)
    fit(prepared(), pickle.loads(pickle.dumps(callback)), save_dir=copier.copies[8], **RESUMING)
    wandb.init.assert_called_with(**settings, id="abc", resume="allow")


def test_an_open_wandb_run_is_used_and_left_open(wandb):
    wandb.run = mock.MagicMock()
    fit(prepared(), WandbCallback())
    assert wandb.run.log.called and not (wandb.init.called or wandb.run.finish.called)
    with pytest.raises(ValueError, match="project would have no effect"):
        fit(prepared(), WandbCallback("birds"))


def test_visualdl_gets_the_values(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "visualdl", visualdl := mock.MagicMock())
    history = fit(prepared(), VisualDL(tmp_path))
    writer = visualdl.LogWriter.return_value.__enter__.return_value
    writer.add_scalar.assert_called_with("eval/loss", history["eval_loss"][-1], 12)


def read_tensorboard(folder):
    module = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    events = module.EventAccumulator(str(folder)).Reload()
    return [(point.step, point.value) for point in events.Scalars("eval/loss")]


def read_visualdl(folder):
    from visualdl import LogReader

    (path,) = folder.glob("vdlrecords*")
    points = LogReader(file_path=str(path)).get_data("scalar", "eval/loss")
    return [(point.id, point.value) for point in points]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "package", "read"),
    [(TensorBoard, "tensorboard", read_tensorboard), (VisualDL, "visualdl", read_visualdl)],
)
def test_the_dashboard_reads_a_resumed_log(kind, package, read, tmp_path):
    pytest.importorskip(package)
    copier = Copier(tmp_path / "run")
    history = fit(prepared(), kind(), copier, save_dir=copier.folder, **RESUMING)
    fit(prepared(), kind(), save_dir=copier.copies[10], **RESUMING)
    steps, values = zip(*read(copier.copies[10] / "logs"), strict=True)
    assert (steps, values) == ((4, 8, 12), pytest.approx(history["eval_loss"]))
