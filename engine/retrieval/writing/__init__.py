"""The stages of an ingest: find and claim files, index their text, embed it, compact."""
