"""Measures how well the guard does its job."""
