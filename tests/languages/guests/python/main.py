"""The conformance guest. `how` chooses what it does; each language has the same one."""

import random
from dataclasses import dataclass
from pathlib import Path

import inflection
from sluicegate import Input, Json, List, Output, Rejects, TemporaryError, UserError, activity, context, in_step, select

WORD = inflection.underscore((Path(__file__).parent / "data/word.txt").read_text())


@dataclass
class Config:
    how: str


def count(value):
    return sum(map(count, value)) if isinstance(value, List) else 1


def show(value):
    return f"{value.label or ''}({count(value)})" if isinstance(value, List) else value


@activity(needs={"secrets": ["TOKEN"]})
def conform(
    config: Config,
    texts: list[Input[str]],
    values: Input[Json] | None,
    raw: Input[bytes] | None,
    output: Output[str],
    side: Output[str] | None,
    json: Output[Json] | None,
    bytes: Output[bytes] | None,
    rejects: Rejects,
):
    """Conforms."""
    match config.how:
        case "copy":
            for line in texts[0]:
                if line == "bad":
                    rejects.add(line, "it is bad", texts[0].place)
                    continue
                output.write(line)
                if side:
                    side.write(line)
        case "convert":
            json.write_all([value] for value in values)
            bytes.write_all(raw)
        case "zip":
            output.write_all("+".join(map(show, row)) for row in in_step(*texts))
        case "select":
            output.write_all(next(ready) for ready in select(texts))
        case "endless":
            while True:
                output.begin_list("label")
                output.write("more")
                output.end_list()
        case "context":
            context.log("logged", "warn")
            output.write(f"{len(context.secret('TOKEN'))} {context.attempt()} {WORD}")
            output.write(str(random.random()))
        case "user":
            raise UserError("bad-row", "row 7")
        case "temporary":
            raise TemporaryError("busy", "later", retry_after=1.5)
        case _:
            raise ValueError("boom")
