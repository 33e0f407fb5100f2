"""From a command line, or a call in Python, to a typed job. Only this sees Hydra."""
