"""Datasets: files in, record tables and decoded images out."""
