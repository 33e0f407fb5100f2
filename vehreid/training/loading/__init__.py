"""From a table of images to batches on the device."""
