"""Makes an editable install import the checkout's folders under the names that the wheel has.

It needs no symbolic links, which git checks out as text on some systems.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from editables import EditableProject
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGES = {"toys": "toys", "toys_experiments": "experiments", "toys_figures": "figures"}


class EditableNames(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        project = EditableProject("toyworlds", self.root)
        for name, folder in PACKAGES.items():
            project.map(name, folder)
        self._files = TemporaryDirectory()
        for name, text in project.files():
            path = Path(self._files.name, name)
            path.write_text(text, encoding="utf-8")
            build_data["force_include_editable"][str(path)] = name
        build_data["dependencies"] += project.dependencies()
