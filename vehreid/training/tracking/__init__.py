"""Where a job's figures are logged."""
