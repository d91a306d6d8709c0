"""The simpler systems that manyhop is measured against, on its own models and index."""
