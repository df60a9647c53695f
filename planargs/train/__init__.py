"""Fitting Gaussians to the photos and the prior."""
