"""Thin Ray Serve deployments around the engine's objects."""
