"""Trains the small planner: its examples, their converters, the trainer and the scoring."""

from manyhop.engine.models.libraries import hide_torchvision

# Here, so that it comes before the imports of every trainer.
hide_torchvision()
