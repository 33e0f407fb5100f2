"""The command that says which vehicles passed which cameras."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from vehreid.cli.gallery import Folder
from vehreid.cli.options import AsJson, Device, Trust, print_json
from vehreid.console import printable

ROUTES_SHOWN = 10


def link(
    gallery: Folder,
    output: Annotated[
        Path,
        Option(metavar="FILE.csv", help="One row for each image. The page is written beside it."),
    ],
    add: Annotated[
        list[Path] | None,
        Option(metavar="TABLE", help="First index this table of images. Repeatable."),
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="With --add, the model of a new gallery.")
    ] = None,
    min_confidence: Annotated[
        float, Option(help="Make only the links that are surer than this, from 0.5 up to 1.")
    ] = 0.5,
    truth: Annotated[
        Path | None, Option(metavar="TABLE", help="Score the result against these true ids.")
    ] = None,
    device: Device = None,
    trust: Trust = None,
    as_json: AsJson = False,
) -> None:
    """Group a gallery's tracks into vehicles, with no labels, and show who passed where."""
    from vehreid.gallery.gallery import Gallery
    from vehreid.gallery.linking.truth import read_truth
    from vehreid.gallery.linking.vehicles import require_confidence
    from vehreid.gallery.text import warn_unreadable
    from vehreid.report.link_files import LinkFiles, write_linked

    require_confidence(min_confidence)
    LinkFiles.reserve(output)
    if add and truth:
        read_truth(truth.expanduser())  # so that its errors come before the embedding
    opened = Gallery(gallery, model, device=device, trust=trust or ())
    if add:
        warn_unreadable(opened.add(add).unreadable.values())
    linked = opened.link(min_confidence, truth)
    written = write_linked(linked, output)
    result = linked.summary() | {"files": {k: str(v) for k, v in written._asdict().items()}}
    (print_json if as_json else _print_linked)(result)


def _print_linked(result: dict[str, Any]) -> None:
    several = result["vehicles"] - result["seen_only_in_one_camera"]
    print(
        f"{result['tracks']:,} tracks are {result['vehicles']:,} vehicles (model-labelled), "
        f"of which {several:,} passed several cameras."
    )
    for route in result["routes"][:ROUTES_SHOWN]:
        ends = printable(route["from_camera"]), printable(route["to_camera"])
        if (median := route["median_time"]) is None:
            print(f"{route['vehicles']:8,}  between {ends[0]} and {ends[1]}")
        else:
            print(f"{route['vehicles']:8,}  from {ends[0]} to {ends[1]}, median time {median:g}")
    if (more := len(result["routes"]) - ROUTES_SHOWN) > 0:
        print(f"{'':8}  and {more:,} more routes")
    if scores := result["scores"]:
        shown = {k: "-" if scores[k] is None else f"{scores[k]:.3f}" for k in scores}
        print("Pair precision {precision}, recall {recall}, F1 {f1}.".format(**shown))
    if result["learned_without_labels"]:
        print("The model was trained on images that this score counts, but without their labels.")
    print("Wrote", ", ".join(map(printable, result["files"].values())))
