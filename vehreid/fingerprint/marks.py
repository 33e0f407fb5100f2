"""The digest that keys are made of, and the mark that keeps code out of them."""

import hashlib
import json
from typing import TypeVar

T = TypeVar("T")

# By identity, for an attribute would pass to subclasses and to wrappers, which may well count.
_incidental: dict[int, object] = {}


def digest(*values: object) -> str:
    """A short digest of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def incidental(code: T) -> T:
    """Mark a function, method or class that cannot change a result, such as a progress bar.

    No key depends on it, on what it calls, or on text that is written out in a call to it.
    """
    _incidental[id(code)] = code
    return code


def is_incidental(value: object) -> bool:
    return id(value) in _incidental or id(type(value)) in _incidental
