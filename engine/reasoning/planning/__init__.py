"""From a question to a checked plan."""
