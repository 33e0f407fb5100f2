"""The label and track files of VeRi-776, whose form CityFlow shares."""

from pathlib import Path

from defusedxml import DefusedXmlException, ElementTree

from vehreid.data.readers.text import MAX_LABEL, read_fields, read_text, too_long
from vehreid.errors import InputError


def read_items(file: Path) -> dict[str, dict[str, str]]:
    """Each image's attributes, by its name."""
    try:
        # The files declare gb2312, which the XML parser cannot decode by itself.
        document = ElementTree.fromstring(read_text(file, legacy="gb18030").lstrip())
    except DefusedXmlException:
        raise InputError(f"{file}: XML that defines entities is not accepted") from None
    except ElementTree.ParseError as error:
        raise InputError(f"{file}: broken XML: {error}") from None
    items = {item.get("imageName", ""): item.attrib for item in document.iter("Item")}
    longest = max(
        (value for item in items.values() for value in item.values()), key=len, default=""
    )
    if len(longest) > MAX_LABEL:
        raise InputError(f"{file}: {too_long('the attribute', longest, MAX_LABEL)}")
    return items


def read_tracks(file: Path) -> dict[str, str]:
    """Each image's track, which is named after the first word on its line."""
    return {name: line[0] for _, line in read_fields(file, "track") for name in line}
