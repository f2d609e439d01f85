"""Whether Forewarn helps a real model: see docs/trial.md."""
