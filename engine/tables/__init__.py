"""Read-only SQL over ingested tables."""
