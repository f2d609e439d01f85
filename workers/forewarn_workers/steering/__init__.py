"""How an operator steers the guard. Every change is audited."""
