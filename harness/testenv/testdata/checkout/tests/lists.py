"""Reads test lists and waivers by TensorRT-LLM's rules, for both pytest suites."""
import re

import pytest

LINE = re.compile(r"(?:full:([^/]*)/)?(.*?)(?: +(XFAIL|SKIP|TIMEOUT)(?: \((.*?)\).*)?)?")


def add_options(parser, *names):
    for name in names:
        parser.addoption(name)


def read(config, option):
    """Returns {id: (marker, reason)} for the lines that apply to this stage."""
    entries = {}
    if not config.getoption(option):
        return entries
    stage = (config.getoption("--test-prefix") or "").split("/")[0]
    with open(config.getoption(option), encoding="utf-8") as lines:
        for line in lines:
            scope, test, marker, reason = LINE.fullmatch(line.partition("#")[0].strip()).groups()
            if test and scope in (None, stage, stage.split("-")[0]):
                entries[test] = (marker, reason)
    return entries


def waive(item, marker, reason):
    if marker in ("SKIP", "XFAIL"):
        item.add_marker(getattr(pytest.mark, marker.lower())(reason=reason or "waived"))


def add_prefix(config, items):
    if prefix := config.getoption("--test-prefix"):
        for item in items:
            item._nodeid = f"{prefix}/{item.nodeid}"
