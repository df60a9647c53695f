"""A Scene to measured depth and confidence per view."""
