"""The names of the files in a stored stage's folder."""

RECIPE = "recipe.json"
RESULT = "result.safetensors"  # the weights with their history, so that both appear at once
CHECKPOINT = "last.ckpt"  # the last whole epoch of an unfinished stage
FINAL_CHECKPOINT = "final.ckpt"  # that of a finished stage that can be trained for longer

STAGE_FOLDER = r"\w[\w.-]*-[0-9a-f]{12}"  # a regular expression: the stage's name, and a digest
