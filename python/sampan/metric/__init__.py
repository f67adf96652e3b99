"""Metrics, which accumulate over the batches of a pass."""

from sampan.metric.accuracy import Accuracy, accuracy
from sampan.metric.auc import Auc
from sampan.metric.classification import F1, MeanIoU, Precision, Recall
from sampan.metric.confusion import ConfusionMatrix
from sampan.metric.function import FunctionMetric, as_metric
from sampan.metric.metric import Metric
from sampan.metric.regression import MAE, RMSE

__all__ = [
    "F1",
    "MAE",
    "RMSE",
    "Accuracy",
    "Auc",
    "ConfusionMatrix",
    "FunctionMetric",
    "MeanIoU",
    "Metric",
    "Precision",
    "Recall",
    "accuracy",
    "as_metric",
]
