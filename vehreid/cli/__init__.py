"""The `vehreid` tools. Each command imports what it needs when it runs, so that help is instant."""

import sys

import typer

from vehreid.cli import compare, crops, datasets, export, gallery, importing, link, report, store
from vehreid.console import show_error, show_notices
from vehreid.errors import InputError
from vehreid.memory import keep_freed_memory, skip_collection_at_exit
from vehreid.platforms import check_platform

app = typer.Typer(
    help="Tools for vehicle re-identification. To train, run `python -m vehreid.run`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(datasets.check)
app.command()(datasets.evaluate)
app.command()(datasets.label_viewpoints)
app.command()(report.report)
app.command()(compare.compare)
app.command()(crops.crops)
app.command()(gallery.index)
app.command()(gallery.search)
app.command()(link.link)
app.command()(gallery.remove)
app.command()(gallery.calibrate)
app.command()(gallery.repair)
app.command()(export.export)
app.command("import")(importing.import_onnx)
app.add_typer(store.app, name="store")


def main() -> None:
    show_notices()
    skip_collection_at_exit()
    keep_freed_memory()
    try:
        check_platform()
        app()
    except (InputError, OSError) as error:
        show_error(error)
        sys.exit(1)
