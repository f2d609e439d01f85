"""Whether Forewarn helps a real model: see docs/evaluation.md."""
