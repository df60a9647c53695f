"""Pretrained networks: arrays in, arrays out. Imports nothing from the rest of planargs."""
