"""The stages that a job needs, and the store that keeps them."""
