"""The operator's console: pages under `/console`, rendered here and with no script."""
