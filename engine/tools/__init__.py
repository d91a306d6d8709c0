"""Tools behind one contract: ours, and those that users register."""
