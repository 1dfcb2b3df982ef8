"""A 2:4 sparse matrix times a dense one, through cuSPARSELt."""

import torch
from torch.sparse import to_sparse_semi_structured

from .compare import expect_close

a = (torch.randn(128, 128) * torch.tensor([0, 0, 1, 1]).tile(128, 32)).half()
b = torch.randn(128, 128).half()
expect_close(torch.mm(to_sparse_semi_structured(a.cuda()), b.cuda()), a.float() @ b.float())
