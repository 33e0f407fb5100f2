"""What a model file remembers of its training images."""

TrainedOn = tuple[str, ...]  # short digests of a sample
NOTHING: TrainedOn = ()
