"""Gaussians and a camera to colour, normals and depth."""
