"""Plain networks and losses."""
