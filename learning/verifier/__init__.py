"""Fitting the verifier and the thresholds to logged steps."""
