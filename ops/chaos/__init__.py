"""Breaks a private stack while events flow through it. docs/evaluation.md describes the run."""
