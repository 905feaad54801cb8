"""The bases of a space's parts, and of every surrogate's and strategy's settings."""

from pydantic import BaseModel, ConfigDict


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Settings(Checked):
    # Each field's help is read from the source, which is too slow for what `status` imports.
    model_config = ConfigDict(use_attribute_docstrings=True)
