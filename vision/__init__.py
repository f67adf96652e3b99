"""Image models, transforms and datasets."""
