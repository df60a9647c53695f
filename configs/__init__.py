"""Presets, installed as planargs.configs."""
