"""The high-level API: `Model`, and ways to look at one."""

from sampan.hapi.epoch_range import train_epoch_range
from sampan.hapi.flops import flops
from sampan.hapi.interpretation import Interpretation
from sampan.hapi.model import Model
from sampan.hapi.model_summary import summary

__all__ = ["Interpretation", "Model", "flops", "summary", "train_epoch_range"]
