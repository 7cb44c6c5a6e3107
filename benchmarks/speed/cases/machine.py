"""The machine's limit.

Rows that give GFLOPS count their convolutions and matrix products alone, over their whole time.
"""

import torch
from speed.harness import Race, case


@case({"2,000 x 2,000, float32": (torch.float32,), "2,000 x 2,000, float64": (torch.float64,)})
def matrix_product(dtype):
    matrix, out = torch.randn(2, 2000, 2000, dtype=dtype)

    def multiply():
        torch.mm(matrix, matrix, out=out)

    return Race(multiply, arithmetic=multiply)
