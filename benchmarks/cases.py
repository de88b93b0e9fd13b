"""What is timed, against whom, and the speed-up asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from scipy import sparse

from benchmarks import problems
from benchmarks.job import Job
from benchmarks.problems import Problem

PAPER_SETS = {
    "warpAR10P": "pyHSICLasso-block | pyHSICLasso-exact",
    "warpPIE10P": "pyHSICLasso-block | pyHSICLasso-exact",
    "pixraw10P": "pyHSICLasso-exact | pyHSICLasso-block",
    "orlraws10P": "pyHSICLasso-exact | pyHSICLasso-block",
    "TOX-171": "pyHSICLasso-block | pyHSICLasso-exact",
}
FAMILY_PEERS = {
    "binomial": "glmnet adelie-2 adelie-1 skglm glum sklearn",
    "multinomial": "glmnet adelie-2 adelie-1",
    "poisson": "glmnet adelie-2 adelie-1 skglm glum",
    "cox": "glmnet adelie-2 adelie-1 skglm",
    "mgaussian": "glmnet adelie-2 adelie-1 sklearn skglm",
    "gamma": "glmnet skglm glum",
}
# glmnet runs a path on one core but its folds on all, so it leads more often in cross-validation.
FAMILY_LEADERS = {
    ("binomial", "tall"): {"path": "adelie-2", "cv": "adelie-2 glmnet"},
    ("binomial", "wide"): {"path": "adelie-1 adelie-2", "cv": "adelie-2"},
    ("multinomial", "tall"): {"path": "glmnet", "cv": "glmnet"},
    ("multinomial", "wide"): {"path": "adelie-2 glmnet", "cv": "glmnet"},
    ("poisson", "tall"): {"path": "glmnet adelie-2", "cv": "glmnet"},
    ("poisson", "wide"): {"path": "adelie-2", "cv": "adelie-2 glmnet"},
    ("cox", "tall"): {"path": "adelie-2", "cv": "adelie-2"},
    ("cox", "wide"): {"path": "adelie-2", "cv": "adelie-2"},
    ("mgaussian", "tall"): {"path": "glmnet", "cv": "glmnet"},
    ("mgaussian", "wide"): {"path": "adelie-2 glmnet", "cv": "glmnet"},
    ("gamma", "tall"): {"path": "skglm glmnet glum", "cv": "glmnet"},
    ("gamma", "wide"): {"path": "skglm", "cv": "skglm"},
}


@dataclass(frozen=True)
class Case:
    name: str
    task: str
    problem: Callable[[], Problem]
    target: float  # the peer's time over riata's, at least
    tools: str  # besides riata, fastest first; those after a bar run only on request
    l1_ratio: float = 1.0
    n_select: int = 0
    n_splits: int = 0
    ours: str = "riata"  # the tool that is judged
    like: str = ""  # where there is no peer, the case whose time stands in for one
    given_as: str = ""
    then: str = ""

    def tool_names(self, everything: bool) -> list[str]:
        leading, _, slower = self.tools.partition("|")
        names = [self.ours, *leading.split(), *(slower.split() if everything else [])]
        return list(dict.fromkeys(names))

    def job(self, problem: Problem, seed: int) -> Job:
        return Job(
            task=self.task,
            family=problem.family,
            l1_ratio=self.l1_ratio,
            group_size=problem.group_size,
            n_select=self.n_select,
            seed=seed,
            X=problem.X,
            y=problem.y,
            alphas=problems.alpha_grid(problem, self.l1_ratio),
            folds=problems.fold_labels(len(problem.y), seed),
            n_splits=self.n_splits,
            unexpanded=problem.unexpanded,
            given_as=self.given_as,
            then=self.then,
        )

    def warm_up(self, like: Problem) -> Job:
        """A small job that loads and compiles the same code."""
        n, p = like.X.shape
        shape = (400, 40) if n > p else (100, 300)
        small = problems.correlated(*shape, like.family, group_size=like.group_size)
        if sparse.issparse(like.X):
            small = replace(small, X=sparse.csc_matrix(small.X))
        if like.unexpanded is not None:
            small = problems.additive(partial(problems.correlated, *shape, like.family))
        job = replace(self, n_splits=min(self.n_splits, 1)).job(small, seed=0)
        return replace(job, alphas=job.alphas[:50:5], n_select=min(job.n_select, shape[1]))


def all_cases(data: Path, seed: int) -> Iterator[Case]:
    yield from _hsic_cases(data, seed)
    yield from _other_selector_cases(data, seed)
    yield from _spam_and_compare_cases(data, seed)
    yield from _gaussian_cases(data, seed)
    yield from _family_cases(seed)
    yield from _special_cases(data, seed)


def _hsic_cases(data: Path, seed: int) -> Iterator[Case]:
    for name, modes in PAPER_SETS.items():
        problem = partial(problems.labelled, data / f"{name}.mat")
        yield Case(f"hsic-{name}", "hsic", problem, 40, f"riata-plain {modes}", n_select=50)
    # The exact mode holds n * n * p floats twice over, which is 20 GB for the smallest of these.
    for n, p, n_select, target, peer in (
        (1000, 2500, 20, 300, "pyHSICLasso-block"),
        (10_000, 1000, 20, 300, "pyHSICLasso-block"),
        (100_000, 1000, 10, 1 / 60, "one-read"),
    ):
        problem = partial(problems.nonlinear, n, p, seed)
        yield Case(f"hsic-{n}x{p}", "hsic", problem, target, peer, n_select=n_select)


def _other_selector_cases(data: Path, seed: int) -> Iterator[Case]:
    real = {name: partial(problems.labelled, data / f"{name}.mat") for name in PAPER_SETS}
    tall = partial(problems.nonlinear, 10_000, 1000, seed)
    for name, problem in ("TOX-171", real["TOX-171"]), ("10000x1000", tall):
        yield Case(f"mrmr-{name}", "mrmr", problem, 100, "fast-select mrmr-selection", n_select=50)
    for n, p, target, tools in (
        (200, 5000, 2, "pyHSICLasso-block pyHSICLasso-exact"),
        (10_000, 1000, 10, "pyHSICLasso-block"),
    ):
        problem = partial(problems.nonlinear, n, p, seed)
        yield Case(f"stepwise-{n}x{p}", "stepwise", problem, target, tools, n_select=10)
    for task, target, tools in (
        ("nocco", 1 / 3, "riata-plain riata-hsic"),
        ("fvm", 1 / 3, "riata-hsic"),
        ("ckta", 1 / 10, "riata-plain riata-hsic"),
    ):
        for name, problem in real.items():
            yield Case(f"{task}-{name}", task, problem, target, tools, n_select=50)


def _spam_and_compare_cases(data: Path, seed: int) -> Iterator[Case]:
    tox = partial(problems.labelled, data / "TOX-171.mat")
    for name, problem in (
        ("200x1000", partial(problems.nonlinear, 200, 1000, seed)),
        ("1000x2500", partial(problems.nonlinear, 1000, 2500, seed)),
        ("20000x100", partial(problems.nonlinear, 20_000, 100, seed)),
        ("TOX-171", tox),
    ):
        yield Case(
            f"spam-{name}", "path", partial(problems.additive, problem), 2, "adelie-2 adelie-1"
        )
    tools = PAPER_SETS["TOX-171"]
    yield Case("compare-TOX-171", "compare", tox, 1 / 10, tools, n_select=50, n_splits=100)
    yield Case("stability-TOX-171", "stability", tox, 1, tools, n_select=50, n_splits=100)


def _gaussian_cases(data: Path, seed: int) -> Iterator[Case]:
    tall = partial(problems.correlated, 100_000, 300, seed=seed)
    wide = partial(problems.correlated, 500, 20_000, seed=seed)
    trim32 = partial(problems.regression, data / "trim32.npz")
    rest = "adelie-1 celer skglm"
    for name, l1_ratio in ("lasso", 1.0), ("enet", 0.5):
        case = partial(Case, task="path", target=2, l1_ratio=l1_ratio)
        yield case(f"{name}-path-tall", problem=tall, tools=f"adelie-2 sklearn | glmnet {rest}")
        yield case(f"{name}-path-wide", problem=wide, tools=f"adelie-2 | glmnet sklearn {rest}")
    for shape, problem in ("tall", tall), ("wide", wide):
        tools = "sklearn | glmnet adelie-2 adelie-1"
        yield Case(f"ridge-path-{shape}", "path", problem, 2, tools, l1_ratio=0.0)
    yield Case("lasso-cv-tall", "cv", tall, 25, f"sklearn | glmnet adelie-2 {rest}")
    yield Case("lasso-cv-wide", "cv", wide, 6, f"adelie-2 glmnet | sklearn {rest}")
    yield Case("lasso-cv-trim32", "cv", trim32, 6, f"glmnet | adelie-2 sklearn {rest}")
    for name, task, family in (
        ("lasso-cv", "cv", "gaussian"),
        ("binomial-cv", "cv", "binomial"),
        ("adaptive", "adaptive", "gaussian"),
    ):
        boston_sized = partial(problems.correlated, 506, 13, family, seed)
        yield Case(f"{name}-small", task, boston_sized, 3, "glmnet glmnet-1")
    yield Case("adaptive-tall", "adaptive", tall, 3, "glmnet")
    yield Case("adaptive-wide", "adaptive", wide, 3, "glmnet")


def _family_cases(seed: int) -> Iterator[Case]:
    sizes = {"tall": (50_000, 200), "wide": (500, 20_000)}
    for task, target in ("path", 2), ("cv", 4):
        for (family, shape), leaders in FAMILY_LEADERS.items():
            tools = f"{leaders[task]} | {FAMILY_PEERS[family]}"
            problem = partial(problems.correlated, *sizes[shape], family, seed)
            yield Case(f"{family}-{task}-{shape}", task, problem, target, tools)


def _special_cases(data: Path, seed: int) -> Iterator[Case]:
    tox = partial(problems.labelled_standardized, data / "TOX-171.mat")
    yield Case("multinomial-cv-TOX-171", "cv", tox, 4, "glmnet | adelie-2 adelie-1")
    rest = "adelie-2 adelie-1 skglm sklearn"
    basehock = partial(problems.labelled_standardized, data / "BASEHOCK.mat", as_sparse=True)
    yield Case("binomial-cv-BASEHOCK", "cv", basehock, 4, f"glmnet | {rest} glum")
    # glum is left out: its dense Hessian would take tens of gigabytes.
    large = partial(problems.sparse_logistic, 100_000, 100_000, seed=seed)
    yield Case("binomial-path-sparse", "path", large, 2, f"glmnet | {rest}")
    grouped = partial(problems.correlated, 1000, 10_000, seed=seed, group_size=5)
    yield Case("group-path", "path", grouped, 2, "adelie-2 adelie-1")
