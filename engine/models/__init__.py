"""Generators and encoders behind small async protocols."""
