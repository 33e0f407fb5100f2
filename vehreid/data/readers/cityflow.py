"""CityFlow (AI City), whose files are numbered, and whose labels are in XML files like VeRi's."""

from pathlib import Path

from vehreid.data.readers.file_names import market_labels
from vehreid.data.readers.split_names import settled
from vehreid.data.readers.table import Table
from vehreid.data.readers.veri_files import read_items, read_tracks


def read_cityflow(root: Path) -> Table | None:
    """None for other data. As released, only the training images have vehicle ids."""
    tables = [table for split in ("train", "query", "test") if (table := _read_split(root, split))]
    if not tables or market_labels(tables[0]["path"]):  # such XML files may leave images out
        return None
    table = Table.join(tables)
    return table.with_columns(split=settled(table["split"]))


def _read_split(root: Path, split: str) -> Table | None:
    file, track_file = root / f"{split}_label.xml", root / f"{split}_track.txt"
    items = read_items(file) if file.exists() else {}
    if not any("vehicleID" in item for item in items.values()):
        return None
    tracks = read_tracks(track_file) if track_file.exists() else {}
    names = sorted(items)
    columns = {
        "path": [str(root / f"image_{split}" / name) for name in names],
        "vehicle_id": [items[name].get("vehicleID", "") for name in names],
        "camera": [items[name].get("cameraID", items[name].get("camID", "")) for name in names],
        "color": [items[name].get("colorID", "") for name in names],
        "type": [items[name].get("typeID", "") for name in names],
        "track": [f"{split} {tracks[name]}" if name in tracks else "" for name in names],
        "split": [split] * len(names),
    }
    return Table(columns, lambda row: f"{file}, image {names[row]}")
