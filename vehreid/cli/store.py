"""Commands that look into the store, clear it, and pass its stages on."""

import logging
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from vehreid.cli.options import DEFAULT_CACHE, AsJson, CacheDir, print_json
from vehreid.errors import InputError

if TYPE_CHECKING:
    from vehreid.training.chain.inventory import Item

log = logging.getLogger(__name__)

app = Typer(help="List, prune, export or import stored stages and caches.", no_args_is_help=True)


@app.command("list")
def list_items(cache_dir: CacheDir = DEFAULT_CACHE, as_json: AsJson = False) -> None:
    """Stages, cached arrays and rendered datasets, with their sizes."""
    from vehreid.training.chain.inventory import items

    _print(items(cache_dir), "in the store", as_json)


@app.command()
def prune(
    names: Annotated[list[str] | None, Argument(help="As listed, or patterns: 'maps-*'.")] = None,
    older_than: Annotated[float | None, Option(min=0, help="Days since a job used it.")] = None,
    unfinished: Annotated[bool, Option("--unfinished", help="Only what never finished.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    cache_dir: CacheDir = DEFAULT_CACHE,
    as_json: AsJson = False,
) -> None:
    """Remove what meets all the conditions given, except what a running job uses."""
    from vehreid.training.chain.inventory import items

    if not names and older_than is None and not unfinished:
        raise InputError("Say what to remove: names, --older-than or --unfinished. '*' is all.")
    chosen = [
        item
        for item in items(cache_dir)
        if _matches(item.path, names or ["*"])
        and (older_than is None or item.used < time.time() - 86_400 * older_than)
        and (not unfinished or item.state == "unfinished")
    ]
    gone = []
    for item in chosen:
        if not item.is_in_use() if dry_run else item.remove():
            gone.append(item)
        else:
            log.info("%s stays, for a running job uses it.", item.path.name)
    _print(gone, "would be removed" if dry_run else "removed", as_json)


@app.command("export")
def export(
    names: Annotated[list[str], Argument(help="Stages as listed, or patterns: 'fnet-*'.")],
    output: Annotated[Path, Option(help="The zip file to write.")],
    cache_dir: CacheDir = DEFAULT_CACHE,
    as_json: AsJson = False,
) -> None:
    """Write finished stages to one file, with the stages that they were built on."""
    from vehreid.training.chain.archive import export_stages
    from vehreid.training.chain.store import Store

    store = Store(cache_dir)
    finished = [entry for entry, _ in store.finished()]
    for name in names:
        if not any(_matches(entry.folder, [name]) for entry in finished):
            raise InputError(f"No finished stage matches {name}. See `vehreid store list`.")
    chosen = [entry for entry in finished if _matches(entry.folder, names)]
    written = export_stages(store, chosen, output.expanduser())
    _print_outcomes({entry.folder.name: "exported" for entry in written}, as_json)


@app.command("import")
def import_file(
    file: Annotated[Path, Argument(help="What `vehreid store export` wrote.")],
    cache_dir: CacheDir = DEFAULT_CACHE,
    as_json: AsJson = False,
) -> None:
    """Check the stages in an exported file, and add them to the store."""
    from vehreid.training.chain.archive import import_stages
    from vehreid.training.chain.store import Store

    outcomes = import_stages(Store(cache_dir), file)
    _print_outcomes({entry.folder.name: outcome for entry, outcome in outcomes.items()}, as_json)


def _matches(path: Path, patterns: list[str]) -> bool:
    return any(pattern and path.match(pattern) for pattern in patterns)


def _print_outcomes(outcomes: dict[str, str], as_json: bool) -> None:
    from vehreid.console import show

    if as_json:
        print_json([{"name": name, "outcome": outcome} for name, outcome in outcomes.items()])
    else:
        show(*(f"{name}  {outcome}" for name, outcome in outcomes.items()))


def _print(items: list["Item"], outcome: str, as_json: bool) -> None:
    from rich.filesize import decimal

    from vehreid.report.tables import show, table

    rows = [
        {
            "kind": item.path.parent.name,
            "name": item.path.name,
            "state": item.state,
            "used": datetime.fromtimestamp(item.used).isoformat(" ", "minutes"),
            "bytes": item.bytes,
        }
        for item in items
    ]
    if as_json:
        print_json(rows)
        return
    listing = table("kind", "name", "state", "last used", right=("size",))
    for row, item in zip(rows, items, strict=True):
        listing.add_row(*map(str, list(row.values())[:-1]), decimal(item.bytes))
    show(listing, f"{len(items)} item(s), {decimal(sum(item.bytes for item in items))}, {outcome}.")
