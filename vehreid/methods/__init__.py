"""One folder for each method. Nothing outside a folder imports it by name.

A method has `architecture.py`, whose `ARCHITECTURE` is the class of its `model` settings, and
`settings.py`, with a class `NameSettings` for each of its stages `NameStage`. Neither imports
PyTorch, so that an export opens without it and a bad setting is refused at once.
"""
