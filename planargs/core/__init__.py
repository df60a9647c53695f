"""Errors, progress events and atomic writes."""
