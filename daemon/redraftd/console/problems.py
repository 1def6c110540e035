"""What stops a page from being shown."""

from dataclasses import dataclass


@dataclass
class Problem(Exception):
    """It is shown in place of the page, so it is worded for a person who has no terminal."""

    status: int
    title: str
    advice: str
    detail: str = ""  # for whoever runs Redraft
