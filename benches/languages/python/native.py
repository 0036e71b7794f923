"""The loops of main.py, for CPython."""

import json
import sys


def main() -> None:
    write, encode = sys.stdout.write, json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    if sys.argv[1] == "upper":
        for line in sys.stdin:
            write(line.upper())
    else:
        for line in sys.stdin:
            order = json.loads(line)
            if order["n"] >= 500:
                write(encode(order) + "\n")


main()
