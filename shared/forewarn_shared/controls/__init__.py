"""What an operator has set for a namespace: modes, rules and a hold-out. All of it is pure."""
