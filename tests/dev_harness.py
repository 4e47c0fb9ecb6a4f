"""A shell of `--dev` whose source is a few files, and whose Cargo hands out a program that the test names."""

import json
import os
import shutil

from harness import BINARY, Server

CARGO = """#!/bin/sh
[ "$1" = metadata ] && exec echo '{"target_directory": "/nowhere"}'
. ../build.sh
"""


class Source:
    def __init__(self, home):
        self.home, self.root, self.builds = home, home / "source", 0
        (self.root / "crates/deskglove").mkdir(parents=True)
        (self.root / "crates/deskglove/Cargo.toml").touch()
        self.script("cargo", CARGO)
        self.builds_to(self.variant())

    def script(self, name, text):
        (self.home / name).write_text(text)
        (self.home / name).chmod(0o755)
        return self.home / name

    def variant(self):
        """The program under test with other bytes, which make it another build."""
        self.builds += 1
        program = shutil.copy(BINARY, self.home / f"build-{self.builds}")
        with open(program, "ab") as file:
            file.write(os.urandom(8))
        return program

    def builds_to(self, program, first=""):
        self.script("build.sh", f"{first}\necho '{json.dumps({'executable': str(program)})}'")

    @property
    def flags(self):
        return ["--dev", "--source", self.root]

    @property
    def env(self):
        return {"CARGO": str(self.home / "cargo")}

    def shell(self, vm="sandbox", **options):
        return Server(self.home, vm, self.flags, self.env, **options)
