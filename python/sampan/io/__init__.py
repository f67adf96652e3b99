"""Datasets, samplers and the loader that turns them into batches."""

from sampan.io.collate import default_collate_fn
from sampan.io.dataset import Dataset, Subset, TensorDataset
from sampan.io.loader import DataLoader
from sampan.io.sampler import BatchSampler, RandomSampler, Sampler, SequenceSampler

__all__ = [
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "RandomSampler",
    "Sampler",
    "SequenceSampler",
    "Subset",
    "TensorDataset",
    "default_collate_fn",
]
