"""Files in, passages and tables out."""
