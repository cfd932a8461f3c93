"""Includes in ext/ point one way. A unit is a .c file together with its header."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

EXT = Path(__file__).resolve().parents[2] / "ext"
MAY_INCLUDE = {"gf2": {"gf2"}, "codecs": {"codecs"}, "estimate": {"estimate", "codecs"}, "common": set()}


def includes():
    graph = defaultdict(set)
    for source in EXT.rglob("*.[ch]"):
        unit = source.relative_to(EXT).with_suffix("")
        for name in re.findall(r'^#\s*include "(.+)"', source.read_text("utf-8"), re.MULTILINE):
            header = (source.parent / name).resolve(strict=True)
            graph[unit] |= {header.relative_to(EXT).with_suffix("")} - {unit}
    assert graph
    return graph


def test_units_form_no_cycle():
    graphlib.TopologicalSorter(includes()).prepare()


def test_each_folder_includes_only_what_is_below_it():
    for unit, headers in includes().items():
        assert {header.parts[0] for header in headers} - {"common"} <= MAY_INCLUDE[unit.parts[0]], unit
