"""What operators do: rule on lessons, steer agents, revoke sources and erase."""
