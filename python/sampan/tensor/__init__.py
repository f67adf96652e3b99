"""The Tensor class and the functions on tensors, which `sampan` itself exports."""
