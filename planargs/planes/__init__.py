"""The scene's planes, a label image per view, and depth completed by them."""
