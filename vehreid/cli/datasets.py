"""Commands that read a dataset."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from vehreid.cli.dataset_options import DatasetOptions, with_dataset_options
from vehreid.cli.options import AsJson, Device, ModelFile, Trust, print_json
from vehreid.console import show
from vehreid.errors import InputError
from vehreid.scoring.rerank_settings import Reranking

Protocol = Annotated[
    str | None,
    Option(
        help="image_to_image, image_to_track, vehicleid or camera_free. By default the dataset's."
    ),
]


@with_dataset_options
def check(
    source: DatasetOptions,
    protocol: Protocol = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="List the labels that this model doubts most.")
    ] = None,
    top: Annotated[int, Option(min=1, max=500, help="The length of each such list.")] = 30,
    picture: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw the doubtful images.")
    ] = None,
    device: Device = None,
    trust: Trust = None,
    as_json: AsJson = False,
) -> None:
    """Count a dataset and look for faults. Exits 1 if one would stop training or falsify scores."""
    from vehreid.checks import CheckReport, check_dataset
    from vehreid.checks.doubtful import doubtful_labels
    from vehreid.files import require_new
    from vehreid.inference.model import load
    from vehreid.report.doubts import print_doubts, write_doubts_picture
    from vehreid.report.tables import print_check

    if picture:
        if not model:
            raise InputError("--picture draws the labels that a model doubts, so it needs --model.")
        require_new(picture := picture.expanduser(), ".png")
    loaded = load(model, device, trust=trust or ()) if model else None
    try:
        data = source.open(protocol)
        report = check_dataset(data, source.cache_dir, protocol=protocol, decode_images=True)
    except InputError as error:
        report, loaded = CheckReport.of_unreadable(error), None
    doubts = doubtful_labels(data, loaded, top) if loaded else {}
    if as_json:
        listed = {side: list(map(asdict, each)) for side, each in doubts.items()}
        opinion = {"doubtful_labels": {"opinion_of": str(model), **listed}} if doubts else {}
        print_json(report.to_json() | opinion)
    else:
        print_check(report.to_json())
        if doubts:
            print_doubts(doubts)
    if picture and any(doubts.values()):
        write_doubts_picture(picture, doubts)
    raise Exit(int(report.fatal))


@with_dataset_options
def evaluate(
    model: ModelFile,
    source: DatasetOptions,
    protocol: Protocol = None,
    track_pooling: Annotated[str, Option(help="nearest or mean.")] = "nearest",
    mirror: Annotated[bool, Option("--mirror", help="Average each image with its mirror.")] = False,
    camera_standardising: Annotated[
        bool, Option("--camera-standardising", help="Take out what a camera's images share.")
    ] = False,
    query_expansion: Annotated[
        bool, Option("--query-expansion", help="Average each query with its neighbours.")
    ] = False,
    rerank: Annotated[bool, Option("--rerank", help="k-reciprocal re-ranking.")] = False,
    rerank_k1: int = Reranking.k1,
    rerank_k2: int = Reranking.k2,
    rerank_lambda: float = Reranking.original_weight,
    spatio_temporal: Annotated[
        bool, Option("--spatio-temporal", help="Fuse times and road distances (STR).")
    ] = False,
    embeddings: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Save the embeddings, with their labels.")
    ] = None,
    rankings: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Save each query's ranking.")
    ] = None,
    top: Annotated[
        int,
        Option(min=1, help="Ranks to save of each query, besides all its matches."),
    ] = 50,
    device: Device = None,
    trust: Trust = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on a dataset's test vehicles. Post-processed scores stand beside plain ones."""
    from vehreid.checks import require_sound
    from vehreid.config import parse
    from vehreid.inference.evaluation import EvaluationConfig, evaluate_model
    from vehreid.inference.model import load
    from vehreid.inference.seen import require_unseen
    from vehreid.report.evaluation_files import EvaluationFiles
    from vehreid.report.tables import print_scores

    settings = {
        "protocol": protocol,
        "track_pooling": track_pooling,
        "mirror": mirror,
        "camera_standardising": camera_standardising,
        "query_expansion": query_expansion,
        "rerank": rerank,
        "rerank_k1": rerank_k1,
        "rerank_k2": rerank_k2,
        "rerank_lambda": rerank_lambda,
        "spatio_temporal": spatio_temporal,
    }
    config = parse(EvaluationConfig, settings)
    outputs = EvaluationFiles(
        embeddings and embeddings.expanduser(), rankings and rankings.expanduser(), top
    )
    outputs.require_writable()
    # Exact, so that the scores are the job's own.
    loaded = load(model, device, exact=True, trust=trust or ())
    data = source.open(protocol)
    require_sound(data, config, source.cache_dir, training=False)
    require_unseen(loaded.header.trained_on, data.query, data.gallery, cache_dir=source.cache_dir)
    scores = evaluate_model(loaded.embed, data, config, outputs.write)
    if not loaded.header.trained_on.files:
        scores["training_images_known"] = False
    (print_json if as_json else print_scores)(scores)


@with_dataset_options
def label_viewpoints(
    model: ModelFile,
    output: Annotated[Path, Argument(metavar="OUT.csv", help="For dataset.viewpoints.")],
    source: DatasetOptions,
    device: Device = None,
    trust: Trust = None,
    as_json: AsJson = False,
) -> None:
    """Let a VAMI model label the training images that have no viewpoint."""
    from vehreid.data.readers.viewpoint_files import write_viewpoints
    from vehreid.inference.model import load
    from vehreid.viewpoints import UNKNOWN

    if output.exists():
        raise InputError(f"{output} exists already. Name a new file.")
    loaded = load(model, device, trust=trust or ())
    train = source.open().train
    predicted = loaded.viewpoints(train.path[train.viewpoint == UNKNOWN].tolist())
    write_viewpoints(output, train, predicted)
    counts = {"model_labelled": len(predicted), "given": len(train) - len(predicted)}
    if as_json:
        print_json(counts)
    else:
        show(f"{output}: {len(predicted):,} model-labelled and {counts['given']:,} given")
