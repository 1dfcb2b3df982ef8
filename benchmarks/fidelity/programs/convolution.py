"""A convolution, which torch hands to cuDNN."""

import torch
from torch.nn.functional import conv2d

from .compare import expect_close

images, filters = torch.randn(4, 16, 32, 32), torch.randn(32, 16, 3, 3)
expect_close(conv2d(images.cuda(), filters.cuda()), conv2d(images, filters))
