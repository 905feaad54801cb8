"""Records how texts and images are prepared for their encoder, so that a campaign or model keeps its own way."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_E5 = re.compile(r"(?i)(^|[-_])e5([-_]|$)")


@dataclass(frozen=True)
class Encoding:
    """How a column is prepared for its encoder. The defaults are those of campaigns and models that stored none.

    `version` 1 crops a picture as its model's processor does, stretches a 16-bit or float picture over its own range,
    and cuts a text that is too long for its model. Version 2 keeps the whole picture, stretches all of a pool's
    pictures over one range, and reads a long text in windows.

    `revision` is the commit of a model of the hub, and `prefix` goes before each text.
    """

    version: int = 1
    revision: str | None = None
    prefix: str = ""

    @classmethod
    def current(cls, kind: str, model: str) -> Self:
        """The encoding of a new campaign. Its revision is known once the model has loaded."""
        parts = Path(model).parts
        # In the hub's cache, a model's folder is named by its commit.
        name = parts[-3] if parts[-2:-1] == ("snapshots",) and len(parts) > 2 else parts[-1]
        # The E5 models were trained with this prefix, and their cards ask for it wherever embeddings are features.
        is_e5 = kind == "text" and _E5.search(name) and "instruct" not in name.lower()
        return cls(2, None, "query: " if is_e5 else "")
