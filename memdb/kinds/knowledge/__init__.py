"""Documents, cut into passages."""
