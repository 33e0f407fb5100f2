# Other libraries speak only to warn.
version: 1
root:
  level: WARNING
disable_existing_loggers: false
