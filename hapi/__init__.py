"""The high-level API: `Model` and `summary`."""

from sampan.hapi.model import Model
from sampan.hapi.model_summary import summary

__all__ = ["Model", "summary"]
