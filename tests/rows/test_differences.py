import pytest
import torch

from tokenloupe.core.matrix import Matrix
from tokenloupe.rows.differences import non_finite_rows


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_the_scan_for_nan_agrees_with_torch(dtype):
    import ml_dtypes

    values = torch.randn(3000, 700, generator=torch.Generator().manual_seed(0)).to(dtype)
    limit = min(torch.finfo(dtype).max, 3e38)
    for row, value in {
        5: torch.inf,
        900: -torch.inf,
        1800: torch.nan,
        2999: -torch.nan,
        2400: limit,
        2500: -limit,
    }.items():
        values[row, row % 700] = value
    stored = (
        values.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        if dtype == torch.bfloat16
        else values.numpy()
    )
    assert (
        non_finite_rows(Matrix(stored)).tolist() == (~values.isfinite().all(1)).nonzero().flatten().tolist()
    )
