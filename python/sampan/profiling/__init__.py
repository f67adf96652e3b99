"""Timing of ops, layers, Python and data loading. `sampan.runtime.profile` is the way in."""
