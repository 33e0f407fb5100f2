"""Learning from cameras, tracks and times, with no vehicle ids. It uses only the public names."""
