"""VAMI's plain networks and losses."""
