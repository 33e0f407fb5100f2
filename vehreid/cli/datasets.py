"""Commands that read a dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from vehreid.cli.options import DEFAULT_CACHE, AsJson, CacheDir, Device, ModelFile, print_json
from vehreid.errors import InputError

if TYPE_CHECKING:
    from vehreid.data.records import Dataset

Name = Annotated[
    str | None,
    Option(
        "--dataset",
        help="synthetic, custom, veri, vehicleid, veriwild or vric. "
        "By default custom if --root is given, and synthetic if not.",
    ),
]
Root = Annotated[Path | None, Option(help="The dataset's folder, or its CSV file.")]
Viewpoints = Annotated[Path | None, Option(help="A file or folder of viewpoint labels.")]
TestSize = Annotated[
    int | None, Option(help="VehicleID: 800, 1600, 2400. VERI-Wild: 3000, 5000, 10000.")
]
TestFraction = Annotated[float, Option(help="dataset.test_fraction, for data with no split.")]
Seed = Annotated[int, Option(help="dataset.seed: draws the built-in vehicles and random splits.")]
Protocol = Annotated[
    str | None,
    Option(
        help="image_to_image, image_to_track, vehicleid or camera_free. By default the dataset's."
    ),
]


def check(
    dataset: Name = None,
    root: Root = None,
    viewpoints: Viewpoints = None,
    test_size: TestSize = None,
    test_fraction: TestFraction = 0.25,
    seed: Seed = 0,
    protocol: Protocol = None,
    cache_dir: CacheDir = DEFAULT_CACHE,
    as_json: AsJson = False,
) -> None:
    """Count a dataset and look for faults. Exits 1 if one would stop training or falsify scores."""
    from vehreid.checks import CheckReport, check_dataset
    from vehreid.report.tables import print_check

    try:
        data = open_named(dataset, root, viewpoints, test_size, test_fraction, seed, cache_dir)
        report = check_dataset(data, cache_dir, protocol=protocol, decode_images=True)
    except InputError as error:
        report = CheckReport.of_unreadable(error)
    (print_json if as_json else print_check)(report.to_json())
    raise Exit(int(report.fatal))


def evaluate(
    model: ModelFile,
    dataset: Name = None,
    root: Root = None,
    viewpoints: Viewpoints = None,
    test_size: TestSize = None,
    test_fraction: TestFraction = 0.25,
    seed: Seed = 0,
    protocol: Protocol = None,
    track_pooling: Annotated[str, Option(help="nearest or mean.")] = "nearest",
    mirror: Annotated[bool, Option("--mirror", help="Average each image with its mirror.")] = False,
    query_expansion: Annotated[
        bool, Option("--query-expansion", help="Average each query with its neighbours.")
    ] = False,
    rerank: Annotated[bool, Option("--rerank", help="k-reciprocal re-ranking.")] = False,
    rerank_k1: int = 20,
    rerank_k2: int = 6,
    rerank_lambda: float = 0.3,
    spatio_temporal: Annotated[
        bool, Option("--spatio-temporal", help="Fuse times and road distances (STR).")
    ] = False,
    device: Device = None,
    cache_dir: CacheDir = DEFAULT_CACHE,
    as_json: AsJson = False,
) -> None:
    """Score a model on a dataset's test vehicles. Post-processed scores stand beside plain ones."""
    from vehreid.checks import require_sound
    from vehreid.config import parse
    from vehreid.inference.evaluation import EvaluationConfig, evaluate_model
    from vehreid.inference.model import load
    from vehreid.inference.seen import require_unseen
    from vehreid.report.tables import print_scores

    settings = {
        "protocol": protocol,
        "track_pooling": track_pooling,
        "mirror": mirror,
        "query_expansion": query_expansion,
        "rerank": rerank,
        "rerank_k1": rerank_k1,
        "rerank_k2": rerank_k2,
        "rerank_lambda": rerank_lambda,
        "spatio_temporal": spatio_temporal,
    }
    config = parse(EvaluationConfig, settings)
    loaded = load(model, device)
    data = open_named(dataset, root, viewpoints, test_size, test_fraction, seed, cache_dir)
    require_sound(data, config, cache_dir, training=False)
    require_unseen(loaded.header, data.query, data.gallery)
    (print_json if as_json else print_scores)(evaluate_model(loaded.embed, data, config))


def label_viewpoints(
    model: ModelFile,
    output: Annotated[Path, Argument(metavar="OUT.csv", help="For dataset.viewpoints.")],
    dataset: Name = None,
    root: Root = None,
    viewpoints: Viewpoints = None,
    test_fraction: TestFraction = 0.25,
    seed: Seed = 0,
    device: Device = None,
    cache_dir: CacheDir = DEFAULT_CACHE,
    as_json: AsJson = False,
) -> None:
    """Let a VAMI model label the training images that have no viewpoint."""
    from vehreid.data.readers.viewpoint_files import write_viewpoints
    from vehreid.inference.model import load
    from vehreid.viewpoints import UNKNOWN

    if output.exists():
        raise InputError(f"{output} exists already. Name a new file.")
    loaded = load(model, device)
    train = open_named(dataset, root, viewpoints, None, test_fraction, seed, cache_dir).train
    predicted = loaded.viewpoints(train.path[train.viewpoint == UNKNOWN].tolist())
    write_viewpoints(output, train, predicted)
    counts = {"model_labelled": len(predicted), "given": len(train) - len(predicted)}
    if as_json:
        print_json(counts)
    else:
        print(f"{output}: {len(predicted):,} model-labelled and {counts['given']:,} given")


def open_named(
    name: str | None,
    root: Path | None,
    viewpoints: Path | None,
    test_size: int | None,
    test_fraction: float,
    seed: int,
    cache_dir: Path,
) -> "Dataset":
    from vehreid.config import parse
    from vehreid.data.datasets import open_dataset
    from vehreid.data.readers import DatasetConfig
    from vehreid.data.synthetic import SyntheticConfig

    settings = {
        "name": name or ("custom" if root else "synthetic"),
        "root": root,
        "viewpoints": viewpoints,
        "test_size": test_size,
        "test_fraction": test_fraction,
        "seed": seed,
    }
    return open_dataset(parse(DatasetConfig, settings), SyntheticConfig(), cache_dir.absolute())
