"""Users' files to a Scene."""
