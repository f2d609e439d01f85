"""Wires the hook into coding agents, through their own settings."""
