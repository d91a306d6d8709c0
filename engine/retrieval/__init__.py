"""The index: writing, searching, names and links."""
