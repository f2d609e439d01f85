"""What the fleet has learned: lessons, the evidence for them, and what of them is served."""
