"""The pretend GPU catches a fault of each kind, and lets pass what a real one allows."""

import pytest
import torch
from pretend_device import pretend
from test_every_method import check_model, labelling, pool

from acquire import AcquireError
from acquire.models import labelling_model
from acquire.surrogates._nn import trainer
from acquire.surrogates._nn.cuda_graph import Replay
from acquire.surrogates._nn.training_set import TrainingSet

FAULTS = {
    "a constant left on the CPU": (lambda x: x + torch.ones(3), "same device"),
    "a view of it, after a move": (lambda x: x.cpu()[0] * x.T[0], "same device"),
    "a CPU's tensor changed in place": (lambda x: torch.zeros(()).add_(x.sum()), "same device"),
    "indices on the GPU": (lambda x: torch.ones(3)[x.argmax(0)], "same device"),
    "values on the CPU": (lambda x: x.__setitem__(torch.arange(3), torch.ones(3)), "same device"),
    "a module left on the CPU": (lambda x: torch.nn.Linear(3, 1)(x), "same device"),
    "a gradient": (lambda x: torch.autograd.grad(x.requires_grad_().sum(), x)[0] @ torch.ones(3), "same device"),
    "numpy": (lambda x: x.numpy(), "to numpy"),
    "a CPU's generator": (lambda x: torch.rand(3, generator=torch.Generator(), device=x.device), "generator"),
}
APPLE_FAULTS = {
    "float64": (lambda x: x.double(), "float64"),
    "float64, on the way there": (lambda x: torch.ones(3, dtype=torch.float64).to(x.device), "float64"),
    "an operator without a kernel": (lambda x: torch.pdist(x), "not currently implemented"),
}
CAPTURE_FAULTS = {
    "a number for the host": lambda x: x.sum().item(),
    "a branch": lambda x: x if x.sum() > 0 else -x,
    "a mask": lambda x: x[x > 0],
    "a copy from the host": lambda x: torch.ones(3).to(x.device),
    "indices on the host": lambda x: x[[0, 1]],
}


@pytest.mark.parametrize("kind", ["cuda", "mps"])
@pytest.mark.parametrize("name", FAULTS | APPLE_FAULTS)
def test_a_planted_fault_is_caught(kind, name):
    fault, message = (FAULTS | APPLE_FAULTS)[name]
    with pretend(kind):
        fault(torch.ones(3, 3))
        if name in APPLE_FAULTS and kind == "cuda":
            assert fault(torch.ones(3, 3, device=kind)).is_cuda
        else:
            with pytest.raises((RuntimeError, TypeError), match=message):
                fault(torch.ones(3, 3, device=kind))


def test_what_a_gpu_allows_passes():
    with pretend("cuda"):
        x = torch.ones(3, 3).cuda()
        x[:1] = torch.zeros(3)
        results = x * torch.tensor(2.0), x[torch.arange(2)], torch.nn.Linear(3, 1).to(x)(x), x.new_tensor([1])
        assert {str(result.device) for result in results} == {"cuda:0"} and x.cpu().numpy().sum() == 6
    assert x.device.type == "cpu"


@pytest.mark.parametrize("name", CAPTURE_FAULTS)
def test_a_step_that_needs_the_host_cannot_be_captured(name):
    with pretend("cuda"):
        x = torch.ones(3, device="cuda")

        def step(rate):
            CAPTURE_FAULTS[name](x)
            return rate

        with pytest.raises(RuntimeError, match="when stream is capturing"):
            Replay(step, [torch.ones(4, device="cuda")], [x])


def test_strides_that_differ_are_caught():
    with pretend("cuda"):
        weight, gradient, rate = torch.ones(2, 3).cuda(), torch.ones(3, 2).cuda().T, torch.tensor(0.1).cuda()
        with pytest.raises(RuntimeError, match="layout"):
            trainer.adam_step([weight], [gradient], [weight.clone()], [weight.clone()], [rate.clone()], rate, 0)


def test_a_python_number_is_frozen_into_a_graph():
    """So the graph's own check finds a step that keeps count in Python."""
    with pretend("cuda"):
        total, counter = torch.zeros((), device="cuda"), iter(range(9))
        with pytest.raises(Exception, match="differ from plain ones"):
            Replay(lambda rate: total.add_(next(counter)), [torch.ones(4, device="cuda")], [total])


def test_a_fault_planted_in_a_surrogate_fails_its_test(monkeypatch):
    monkeypatch.setattr(TrainingSet, "normal", lambda self, *shape: torch.randn(shape, generator=self.generator))
    with pytest.raises(AcquireError, match="same device"):
        check_model(labelling(pool("classify"), "sngp"), pool("classify"))


def test_a_fault_planted_in_loading_fails_its_test(monkeypatch):
    kept = labelling_model.group_of

    def all_moved(tensors, group, device=None):
        return {key: value.to(device) for key, value in kept(tensors, group).items()}

    monkeypatch.setattr(labelling_model, "group_of", all_moved)
    with pytest.raises(AcquireError, match="float64"):
        check_model(labelling(pool("classify"), "ensemble"), pool("classify"))
