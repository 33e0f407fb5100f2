"""The stage chain, its store and the processes that run it."""
