"""The stages, their cache and their order."""
