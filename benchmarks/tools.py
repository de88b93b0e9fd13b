"""The tools, each an adapter run with some options in one of four environments."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tool:
    adapter: str
    environment: str  # "own", "peers", "adelie" or "r"
    options: dict = field(default_factory=dict)


TOOLS = {
    "riata": Tool("riata", "own"),
    "riata-plain": Tool("riata", "own", {"robust": False}),
    "riata-hsic": Tool("hsic_lasso", "own"),
    "riata-default": Tool("defaults", "own"),
    "riata-command": Tool("command", "own"),
    "one-read": Tool("one_read", "own"),
    "pyHSICLasso-block": Tool("pyhsiclasso", "peers"),
    "pyHSICLasso-exact": Tool("pyhsiclasso", "peers", {"B": 0}),
    "fast-select": Tool("fast_select", "peers"),
    "mrmr-selection": Tool("mrmr_selection", "peers"),
    "glmnet": Tool("glmnet", "r", {"parallel": True}),
    "glmnet-1": Tool("glmnet", "r", {"parallel": False}),
    "adelie-1": Tool("adelie", "adelie", {"n_threads": 1}),
    "adelie-2": Tool("adelie", "adelie", {"n_threads": 2}),
    "sklearn": Tool("sklearn", "peers"),
    "sklearn-kernel": Tool("sklearn_kernel", "peers"),
    "skglm": Tool("skglm", "peers"),
    "celer": Tool("celer", "peers"),
    "glum": Tool("glum", "peers"),
}


def is_peer(name: str) -> bool:
    return TOOLS[name].adapter not in ("riata", "defaults", "command")
