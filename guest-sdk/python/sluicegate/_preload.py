"""Modules that the standard library imports only when they are first used.

A component holds just the modules that were imported while it was built.
"""

import importlib

for _name in ("ascii", "cp1252", "idna", "latin_1", "unicode_escape", "utf_8_sig", "utf_16", "utf_16_be", "utf_16_le"):
    importlib.import_module(f"encodings.{_name}")
for _name in ("_strptime", "copy", "heapq", "unicodedata", "warnings"):
    importlib.import_module(_name)
