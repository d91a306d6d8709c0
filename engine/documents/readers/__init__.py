"""One reader per format. Each has `read(path, settings)`, which gives blocks."""
