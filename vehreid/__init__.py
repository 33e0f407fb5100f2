"""Vehicle re-identification with VAMI and PSA."""
