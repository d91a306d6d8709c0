"""Evaluation, baseline agents and training."""
