"""Opening any dataset by its settings. The built-in ones are rendered on first use."""

from pathlib import Path

from vehreid.data import synthetic
from vehreid.data.bursts import with_bursts
from vehreid.data.readers import DatasetConfig, as_configured, read_dataset
from vehreid.data.readers.published import published_counts
from vehreid.data.records import Dataset
from vehreid.data.rendered import rendered
from vehreid.errors import InputError


def open_dataset(
    config: DatasetConfig,
    rendering: synthetic.SyntheticConfig,
    cache_dir: Path,
    protocol: str | None = None,
    *,
    training_ids: bool = True,
) -> Dataset:
    """The dataset, ready to be scored under a protocol: by default, its own."""
    dataset = _labelled(config, rendering, cache_dir, training_ids)
    protocol = protocol or dataset.protocol
    if published_counts(dataset) and protocol == dataset.protocol:
        return dataset  # a benchmark's protocol stays as it was published
    return with_bursts(dataset, cache_dir, by_camera=protocol != "camera_free")


def _labelled(
    config: DatasetConfig, rendering: synthetic.SyntheticConfig, cache_dir: Path, training_ids: bool
) -> Dataset:
    if config.name not in synthetic.WORLDS:
        return read_dataset(config, training_ids=training_ids)
    if config.root:
        raise InputError(
            f"A root ({config.root}) was given for the built-in dataset, which has none. "
            "Say which dataset lies there, such as dataset=custom or dataset=veri."
        )
    folder = rendered(config.name, rendering, config.seed, cache_dir)
    return as_configured(synthetic.read_rendered(folder, config.name), config, training_ids)
