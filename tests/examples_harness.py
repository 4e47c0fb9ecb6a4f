"""Copies of the apps in examples/, set up as their READMEs say, and the commands of the guide."""

import contextlib
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

from harness import NODE, ROOT, eventually, free_port
from project_harness import install_client, text_of

GUIDE = ROOT / "docs" / "test-your-app.md"
USUAL_PORT = "5173"


def link_or_copy(source, target):
    """PySide6 is too large to be copied for each test."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def guide_blocks(heading):
    """The shell blocks of one section, each as those of its lines that run deskglove."""
    section = GUIDE.read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    blocks = [re.findall(r"^deskglove .*", block, re.M) for block in re.findall(r"```sh\n(.*?)```", section, re.S)]
    return [block for block in blocks if block]


class Example:
    """A free port stands for the dev server's usual one, on which a developer may have a server of their own."""

    def __init__(self, name, parent):
        self.name, self.folder, self.port = name, parent / name, str(free_port())
        self.python = self.folder / ".venv/bin/python"
        installed = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "deskglove-results")
        shutil.copytree(ROOT / "examples" / name, self.folder, ignore=installed)
        self._bring("EXAMPLES_VENV", ".venv")
        install_client(*self.folder.glob(".venv/lib/python*/site-packages"))
        if name == "web":
            self._bring("EXAMPLES_NODE_MODULES", "node_modules")
            for scenario in self.folder.glob("scenarios/*.toml"):
                self.edit(scenario, USUAL_PORT, self.port)

    def _bring(self, variable, name):
        shutil.copytree(os.environ[variable], self.folder / name, symlinks=True, copy_function=link_or_copy)

    def edit(self, path, old, new):
        text = (self.folder / path).read_text()
        assert text.count(old) == 1, f"{path} must have {old!r} once"
        (self.folder / path).write_text(text.replace(old, new))

    @contextlib.contextmanager
    def dev_server(self):
        """Runs what `npm run dev` does, if the example has a dev server. Gives the flags that grant its port."""
        if self.name != "web":
            yield []
            return
        log = self.folder.parent / "vite.log"
        command = [NODE, "node_modules/vite/bin/vite.js", "--strictPort", "--port", self.port]
        with log.open("w") as output:
            vite = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output)
        with vite:
            try:
                eventually(lambda: "ready in" in log.read_text(), timeout=60)
                yield ["--sandbox-port", self.port]
            finally:
                vite.kill()


def path_with_node(env):
    return {**env, "PATH": f"{Path(shutil.which(NODE)).parent}:{env['PATH']}"}


def scenario_reports(run):
    """What the report of each failed scenario shows."""
    with contextlib.ExitStack() as stack:
        zips = [stack.enter_context(zipfile.ZipFile(path)) for path in run.out.rglob("*.zip")]
        return [text_of(evidence.read("report.html").decode()) for evidence in zips]
