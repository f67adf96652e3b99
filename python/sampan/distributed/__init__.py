"""Paddle's paths for large-scale training."""

from sampan.distributed import fleet

__all__ = ["fleet"]
