"""`dry_run=true`: what a job or a sweep will cost, from a few real steps of each stage."""
