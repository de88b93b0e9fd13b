"""The estimator that each `--method` stands for."""

from typing import Any, NamedTuple

import riata
from riata.cli.request import LINEAR, Method, Task

_CLASSES = {
    Method.HSIC: "HSICLasso",
    Method.NOCCO: "NOCCOLasso",
    Method.CKTA: "CKTA",
    Method.FVM: "FVM",
    Method.MRMR: "MRMR",
    Method.SPAM: "SpAM",
    Method.STEPWISE: "KernelStepwise",
    Method.ADAPTIVE_LASSO: "AdaptiveLasso",
}
_L1_RATIOS = {Method.ELASTIC_NET: 0.5, Method.RIDGE: 0.0}


class Job(NamedTuple):
    """A selector, and all that its fit takes but X."""

    selector: Any
    y: Any
    row_data: dict[str, Any]
    notes: list[str]


def selector_for(method: Method, task: Task | None = None) -> Any:
    """With default options. Only the linear methods have another class for classification."""
    if method not in LINEAR:
        return getattr(riata, _CLASSES[method])()
    name = _CLASSES.get(method, "Lasso") + "Classifier" * (task == Task.CLASSIFICATION)
    return getattr(riata, name)(l1_ratio=_L1_RATIOS.get(method, 1.0))
