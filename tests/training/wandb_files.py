"""Reading what the real W&B client writes offline."""

import json
from dataclasses import dataclass, field

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, FILE_HEADER, CHUNK_HEADER = 32768, 7, 7


def records(file):
    """A .wandb file is a LevelDB log of protocol buffers."""
    data, at, message = file.read_bytes(), FILE_HEADER, b""
    while at + CHUNK_HEADER <= len(data):
        if BLOCK - at % BLOCK < CHUNK_HEADER:
            at += BLOCK - at % BLOCK
            continue
        length, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        message += data[at + CHUNK_HEADER : at + CHUNK_HEADER + length]
        at += CHUNK_HEADER + length
        if kind in (1, 4):  # a whole record, or its last part
            yield Record.FromString(message)
            message = b""


@dataclass
class Run:
    id: str = ""
    name: str = ""
    group: str = ""
    exit_code: int | None = None
    config: dict = field(default_factory=dict)
    summary: dict = field(default_factory=dict)
    axes: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    artifacts: list = field(default_factory=list)


def offline_runs(folder):
    def values(items):
        return {
            item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items
        }

    runs = []
    files = folder.glob("**/offline-run-*/*.wandb")
    for file in sorted(files, key=lambda file: file.stat().st_mtime_ns):
        runs.append(run := Run())
        for record in records(file):
            match record.WhichOneof("record_type"):
                case "run":
                    run.id, run.name = record.run.run_id, record.run.display_name
                    run.group, run.config = record.run.run_group, values(record.run.config.update)
                case "history":
                    run.history.append(values(record.history.item))
                case "summary":
                    run.summary |= values(record.summary.update)
                case "metric":
                    run.axes[record.metric.glob_name] = record.metric.step_metric
                case "artifact":
                    run.artifacts.append(record.artifact.type)
                case "exit":
                    run.exit_code = record.exit.exit_code
    return runs


def in_wandb(history, name, axis):
    return [(row[axis], row[name]) for row in history if name in row]
