"""Metrics, which accumulate over the batches of a pass."""

from sampan.metric.accuracy import Accuracy, accuracy
from sampan.metric.metric import Metric

__all__ = ["Accuracy", "Metric", "accuracy"]
