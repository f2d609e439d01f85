"""What the fleet did: figures over time, runs, and what the guard changed."""
