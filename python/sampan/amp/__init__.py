"""Mixed precision: arithmetic in float16 or bfloat16 on float32 parameters."""

from sampan.amp.casting import (
    auto_cast,
    autocast,
    decorate,
    get_autocast_dtype,
    is_autocast_enabled,
    is_bfloat16_supported,
    is_float16_supported,
)
from sampan.amp.scaler import GradScaler

__all__ = [
    "GradScaler",
    "auto_cast",
    "autocast",
    "decorate",
    "get_autocast_dtype",
    "is_autocast_enabled",
    "is_bfloat16_supported",
    "is_float16_supported",
]
