"""Whether the image files can be read and decoded."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from vehreid.checks.report import Problem, listing
from vehreid.data.images import decode
from vehreid.errors import InputError


def missing_images(unreadable: dict[str, str]) -> Iterator[Problem]:
    if unreadable:
        causes = [f"{path}: {cause}" for path, cause in unreadable.items()]
        yield Problem("missing_images", listing("Missing or unreadable images", causes), fatal=True)


def corrupt_images(paths: list[str]) -> Iterator[Problem]:
    def fault(path: str) -> str | None:
        try:
            decode(path, (1, 1))
        except InputError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = [message for message in pool.map(fault, paths) if message]
    if faults:
        yield Problem(
            "corrupt_images", listing("Images that cannot be decoded", faults), fatal=True
        )
