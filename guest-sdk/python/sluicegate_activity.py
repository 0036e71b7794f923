"""The module that an activity's component is built from.

componentize-py imports it, and finds the class that implements the exported interface by its name, `Stage`.
"""

import importlib

importlib.import_module("main")

from sluicegate._stage import Stage as Stage  # noqa: E402 (the decorator in main.py must have run)
