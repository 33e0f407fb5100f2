"""Getting a job onto its processes and devices."""
