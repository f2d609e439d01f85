"""What may leave an agent's process."""
