"""Poses for photos that have none: structure from motion, through pycolmap."""
