"""Galleries: embedded images that can be searched."""
