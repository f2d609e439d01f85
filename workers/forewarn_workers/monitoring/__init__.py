"""Probes, and metrics for Prometheus."""
