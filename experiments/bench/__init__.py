"""`make bench`: what users wait for, beside fast-reid, plain code and the machine's limit."""
