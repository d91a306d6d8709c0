"""Starting or joining Ray, placing deployments, and Ray Data jobs."""
