"""A whole job on one rank, from its first check to the files in its folder."""
