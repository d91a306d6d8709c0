"""Scoring answers against labelled questions."""
