"""Tools beside the main API."""

from sampan.utils import dlpack

__all__ = ["dlpack"]
