"""Arguments that several commands share."""

import argparse


def _key_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key.strip(), value


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_pairs(
    parser: "argparse._ActionsContainer", flag: str, about: str, metavar: str = "K=V"
) -> None:
    """A flag that may be repeated, and gives a list of (key, value)."""
    parser.add_argument(
        flag, metavar=metavar, type=_key_value, action="append", default=[], help=about
    )
