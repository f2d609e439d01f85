"""Turns evidence into what is served."""
