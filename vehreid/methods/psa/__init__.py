"""PSA: vehicle re-identification by a pyramid of stripes and spatial attention."""
