"""What ArviZ before 1.0 takes in the place of a DataTree. Importing this imports ArviZ."""

from typing import Any

import arviz
from xarray import DataTree


class InferenceData(arviz.InferenceData):
    """It also has a DataTree's paths and attributes, such as `children`, so that one program serves every ArviZ."""

    def __getitem__(self, key: str) -> Any:
        return self._tree()[key] if "/" in key else super().__getitem__(key)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(DataTree, name):
            raise AttributeError(f"'InferenceData' object has no attribute {name!r}")
        return getattr(self._tree(), name)

    def _tree(self) -> Any:
        return self.to_datatree()  # type: ignore[no-untyped-call]
