"""Everything that answers a question, with no dependence on Ray."""
