"""Scores for meshes and for rendered views."""
