"""Headers are found from the project's root, so the compiler would let any layer include any other."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
DECLARED = re.findall(r"overlapsim_layer\((\w+) (\S+)([^)]*)\)", (ROOT / "CMakeLists.txt").read_text())
FOLDERS = {name: folder for name, folder, _ in DECLARED}
USES = {name: re.findall(r"overlapsim_(\w+)", links) for name, _, links in DECLARED}


def within_reach(layer):
    return {layer}.union(*map(within_reach, USES[layer]))


def includes_in(layer):
    for source in (ROOT / FOLDERS[layer]).rglob("*.?pp"):
        for header in re.findall(r'^#include ["<](.*)[">]', source.read_text(), re.MULTILINE):
            yield source.relative_to(ROOT), header


class Layers(unittest.TestCase):
    def test_a_layer_includes_only_what_it_links(self):
        self.assertLessEqual({"core", "engine", "cli"}, set(FOLDERS))
        for layer in FOLDERS:
            others = tuple(f"{FOLDERS[other]}/" for other in set(FOLDERS) - within_reach(layer))
            self.assertEqual([pair for pair in includes_in(layer) if pair[1].startswith(others)], [])

    def test_simgrid_is_behind_its_two_adapters(self):
        users = {source.name for layer in FOLDERS for source, header in includes_in(layer)
                 if header.startswith(("simgrid/", "xbt/"))}
        self.assertEqual(users, {"simgrid_platform.cpp", "simgrid_solver.cpp"})
