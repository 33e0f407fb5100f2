"""The names of the files in a job's folder."""

CONFIG = "config.yaml"
MODEL = "model.safetensors"
METRICS = "metrics.json"
BY_VEHICLE = "by_vehicle.json"
HISTORY = "history.csv"
VIEWPOINTS = "viewpoints.csv"
LOGS = "logs"
PLAN = "plan.json"  # of a dry run
