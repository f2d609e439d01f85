"""Speed, measured beside DriftGuard and beside bare floors. docs/evaluation.md gives the method."""
