"""Commands that look into the store, and clear it."""

import time
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from vehreid.cli.options import DEFAULT_CACHE, AsJson, CacheDir, print_json
from vehreid.errors import InputError

if TYPE_CHECKING:
    from vehreid.training.chain.store import Item

app = Typer(help="List or prune stored stages and caches.", no_args_is_help=True)


@app.command("list")
def list_items(cache_dir: CacheDir = DEFAULT_CACHE, as_json: AsJson = False) -> None:
    """Stages, cached arrays and rendered datasets, with their sizes."""
    from vehreid.training.chain.store import Store

    _print(Store(cache_dir).items(), "in the store", as_json)


@app.command()
def prune(
    names: Annotated[list[str] | None, Argument(help="As listed, or patterns: 'maps-*'.")] = None,
    older_than: Annotated[float | None, Option(min=0, help="Days since a job used it.")] = None,
    unfinished: Annotated[bool, Option("--unfinished", help="Only what never finished.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    cache_dir: CacheDir = DEFAULT_CACHE,
    as_json: AsJson = False,
) -> None:
    """Remove what meets all the conditions given, except what a job is working on."""
    from vehreid.training.chain.store import Store

    if not names and older_than is None and not unfinished:
        raise InputError("Say what to remove: names, --older-than or --unfinished. '*' is all.")
    chosen = [
        item
        for item in Store(cache_dir).items()
        if any(item.path.match(name) for name in names or ["*"])
        and (older_than is None or item.used < time.time() - 86_400 * older_than)
        and (not unfinished or item.state == "unfinished")
    ]
    if dry_run:
        _print(chosen, "would be removed", as_json)
    else:
        _print([item for item in chosen if item.remove()], "removed", as_json)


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
