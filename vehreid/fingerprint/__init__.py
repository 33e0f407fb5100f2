"""Digests of settings and of code, for the store's keys."""

from vehreid.fingerprint.marks import digest, incidental, is_incidental
from vehreid.fingerprint.walk import code_digests

__all__ = ["code_digests", "digest", "incidental", "is_incidental"]
