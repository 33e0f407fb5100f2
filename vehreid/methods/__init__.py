"""One folder for each method, with its networks, losses, settings and stages."""
