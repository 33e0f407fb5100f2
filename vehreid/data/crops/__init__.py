"""From a camera's footage and a tracker's boxes to crops, listed in a table."""
