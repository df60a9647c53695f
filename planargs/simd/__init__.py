"""The vector type that the CPU kernels share."""
