"""What runs amount to, and what the guard changed: the rules behind the figures."""
