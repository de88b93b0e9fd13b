"""The examples in the linear models' manual run as printed."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["linear-models.md", "glmnet.md"])
def test_the_examples_run_and_fit_boston(page):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert names["model"].r2_ > 0.69
