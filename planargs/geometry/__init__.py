"""Cameras, rays and planes: pure maths."""
