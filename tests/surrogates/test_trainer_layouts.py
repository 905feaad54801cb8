import torch
from torch import nn

from acquire.surrogates._nn.trainer import one_cycle, train


def trained(layout):
    generator = torch.Generator().manual_seed(0)
    x, y = torch.randn(16, 3, 5, 5, generator=generator), torch.randn(16, 2, 3, 3, generator=generator)
    weight = torch.randn(2, 3, 3, 3, generator=generator).contiguous(memory_format=layout).requires_grad_()
    train([weight], lambda: (nn.functional.conv2d(x, weight) - y).square().mean(), [], one_cycle(0.1, 20), 0.01)
    return weight.detach()


def test_weights_with_channels_last_train_as_others_do():
    assert torch.allclose(trained(torch.channels_last), trained(torch.contiguous_format), atol=1e-4)


def test_training_leaves_a_callers_cudnn_settings_alone():
    cudnn = torch.backends.cudnn
    before, cudnn.conv.fp32_precision = cudnn.conv.fp32_precision, "ieee"
    try:
        assert trained(torch.contiguous_format).isfinite().all()
        assert (cudnn.conv.fp32_precision, cudnn.deterministic) == ("ieee", False)
    finally:
        cudnn.conv.fp32_precision = before
