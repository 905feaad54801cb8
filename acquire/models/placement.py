"""Keeps a model on the device that was asked for, and moves it to the CPU when `auto` gives its GPU up."""

from collections.abc import Callable

import torch

from acquire.data.pools.build import Source
from acquire.devices import falling_back, find_device
from acquire.models.labelling_model import Json, LabellingModel, Reading
from acquire.models.tuning_model import TuningModel

Core = LabellingModel | TuningModel


class Placed:
    """A model, which `restore` makes on a device. `device_name` is as for --device."""

    def __init__(self, restore: Callable[[torch.device], Core], device_name: str) -> None:
        self._restore, self._device_name = restore, device_name
        self._made: tuple[torch.device, Core] | None = None

    @classmethod
    def where_fitted(cls, core: Core) -> "Placed":
        """Hold a model that exists on one device only, and so cannot leave it."""
        device = core.model.device if isinstance(core, LabellingModel) else core.posterior.device
        return cls({device: core}.__getitem__, str(device))

    def derived(self, make: Callable[[], Core]) -> "Placed":
        """Hold a model that `make` builds from this one, and that so follows it from device to device."""
        return Placed(lambda _: make(), self._device_name)

    @falling_back
    def core(self) -> Core:
        device = find_device(self._device_name)
        if self._made is None or self._made[0] != device:
            self._made = device, self._restore(device)
        return self._made[1]

    @falling_back
    def read(self, source: Source, spellings: Json) -> Reading:
        return self.core().read(source, spellings)
