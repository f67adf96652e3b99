"""Metrics, which accumulate over the batches of a pass."""

from sampan.metric.accuracy import Accuracy, accuracy
from sampan.metric.function import FunctionMetric, as_metric
from sampan.metric.metric import Metric

__all__ = ["Accuracy", "FunctionMetric", "Metric", "accuracy", "as_metric"]
