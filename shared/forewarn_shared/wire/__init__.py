"""What passes between clients and workers."""
