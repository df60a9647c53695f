"""Depth maps to a TSDF, to a mesh, and back to depth maps."""
