"""What workers and the tracer share: helpers for tensors, and the private parts of torch."""
