"""Durable state: jobs and their events, documents, keys."""
