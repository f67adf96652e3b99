"""Strategies for large models."""

from sampan.distributed.fleet import utils

__all__ = ["utils"]
