"""Fits the weights that review a tool call, and measures them. See docs/evaluation.md."""
