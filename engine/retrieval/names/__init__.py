"""Names: collecting them from passages at ingest, and finding them in any text."""
