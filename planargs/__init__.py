"""Photos of a room in, Gaussian splats and an accurate mesh out."""
