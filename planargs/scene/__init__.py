"""Scenes, priors and Gaussians as plain data, and their files."""
