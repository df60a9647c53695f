"""The final surface."""
