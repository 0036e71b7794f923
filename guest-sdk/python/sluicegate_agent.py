"""The module that an agent's component is built from.

componentize-py imports it, and finds the class that implements the exported interface by its name, `Consumer`.
"""

import importlib

importlib.import_module("main")

from sluicegate._consumer import Consumer as Consumer  # noqa: E402 (the decorator in main.py must have run)
