"""Ranking and scoring: arrays in, results out."""
