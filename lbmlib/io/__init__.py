"""Files: written whole or not at all, and saying what they are."""
