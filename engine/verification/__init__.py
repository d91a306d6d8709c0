"""How far a step's answer can be trusted, and why not."""
