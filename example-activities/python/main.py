from dataclasses import dataclass
from typing import Annotated

from sluicegate import Input, Json, Output, Rejects, activity


@dataclass
class Config:
    separator: Annotated[str, "What stands between the place and the level."] = "="


@activity
def parse_readings(config: Config, lines: Input[str], readings: Output[Json], rejects: Rejects) -> None:
    """Parses lines of a place and a water level."""
    for line in lines:
        try:
            place, level = line.split(config.separator)
            readings.write({"place": place.strip(), "level": float(level)})
        except ValueError as error:
            rejects.add(line, error, lines.place)
