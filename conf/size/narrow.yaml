# @package _global_
# The networks of size=small, with the schedule and settings of size=paper.
size: narrow
