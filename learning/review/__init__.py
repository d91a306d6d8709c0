"""Changes to prompts and policy: proposing them, the gate, and releasing them."""
