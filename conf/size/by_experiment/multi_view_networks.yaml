# @package _global_
# At size=small and size=narrow.
model:
  generator: {width: 32}
