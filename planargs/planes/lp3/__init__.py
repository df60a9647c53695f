"""LP3: planar regions from language prompts (PlanarGS, section 3)."""
