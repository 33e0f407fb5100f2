"""Linking: which tracks, in which cameras, are one vehicle. No identity label is read."""
