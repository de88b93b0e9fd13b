"""The cases. The target is twice a peer's speed or, as a rule, a third of our nearest case's."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import product

from benchmarks import problems
from benchmarks.cases import FAMILY_PEERS, Case
from benchmarks.input_kinds import KINDS

SHAPES = {
    "small": {"n": 350, "p": 18},
    "tall": {"n": 24_000, "p": 70},
    "wide": {"n": 160, "p": 6000},
    "square": {"n": 420, "p": 400},
    "tall-collinear": {"n": 4000, "p": 120, "shared": 0.95},
    "wide-collinear": {"n": 140, "p": 3000, "shared": 0.95},
    "tall-heavy": {"n": 6000, "p": 90, "tails": 1.5},
    "wide-heavy": {"n": 180, "p": 3000, "tails": 1.5},
}
SIZES = ("small", "tall", "wide")
MANY_CLASSES = {
    "tall-100-classes": {"n": 2500, "p": 40, "n_outputs": 100},
    "wide-12-classes": {"n": 150, "p": 4000, "n_outputs": 12},
}
OTHERS = {
    "square-large": {"n": 1500, "p": 1500},
    "wide-small": {"n": 60, "p": 400},
    "wide-large": {"n": 1100, "p": 4000},
    "long": {"n": 600, "p": 5000},
}
# How many times as long as the HSIC Lasso on the same data a selector may take.
SELECTORS = {"NOCCOLasso": 3, "CKTA": 10, "FVM": 3, "MRMR": 3, "KernelStepwise": 100}
KERNEL_MODELS = {
    "KernelRidgeRegression": "gaussian",
    "KernelLasso": "gaussian",
    "KernelLogisticRegression": "binomial",
}
DENSE_ONLY = ("SpAM", "KernelStepwise", *KERNEL_MODELS)
VIEWS = {
    "HSICLasso": "summary transform plot_scores plot_relevance plot_path plot_features "
    "plot_heatmap plot_similarity",
    "Lasso": "summary predict plot_path plot_cv",
    "SpAM": "summary predict plot_curves",
    "MRMR": "summary",
    "StabilitySelection": "summary plot_stability",
    "compare": "plot_comparison",
}
METHODS = "hsic nocco ckta fvm mrmr spam stepwise lasso adaptive-lasso elastic-net ridge"

Data = Callable[..., Callable[[], problems.Problem]]


def all_cases(seed: int) -> Iterator[Case]:
    @lru_cache(maxsize=1)
    def make(shape: str, family: str) -> problems.Problem:
        settings = (SHAPES | MANY_CLASSES | OTHERS)[shape]
        return problems.awkward(**settings, family=family, seed=seed)

    def data(shape: str, family: str = "gaussian"):
        return partial(make, shape, family)

    for cases in _linear, _smooth, _selectors, _input_kinds, _views, _commands:
        yield from cases(data)


def _own(name: str, task: str, problem, like: str = "", times: float = 3, **more) -> Case:
    """With default settings, and at most `times` as slow as the case `like`."""
    return Case(name, task, problem, 1 / times, "", ours="riata-default", like=like, **more)


def _linear(data: Data) -> Iterator[Case]:
    for family, shape in product(["gaussian", *FAMILY_PEERS], SHAPES):
        peers = "glmnet" if family == "gamma" else "adelie-2 glmnet"
        yield Case(f"path-{family}-{shape}", "path", data(shape, family), 2, peers)
        if family in ("gaussian", "binomial") or shape == "small":
            yield Case(f"cv-{family}-{shape}", "cv", data(shape, family), 2, "glmnet")
    for shape in MANY_CLASSES:
        problem = data(shape, "multinomial")
        yield Case(f"path-multinomial-{shape}", "path", problem, 2, "adelie-2 glmnet")
    yield Case("path-gaussian-square-large", "path", data("square-large"), 2, "adelie-2 glmnet")
    for family, shape in product(["gaussian", "binomial"], ["wide-small", "wide-large"]):
        yield Case(f"path-{family}-{shape}", "path", data(shape, family), 2, "adelie-2 glmnet")
    for (name, ratio), family, shape in product(
        [("enet", 0.1), ("ridge", 0.0)], ["gaussian", "binomial"], [*SIZES, "wide-collinear"]
    ):
        problem = data(shape, family)
        yield Case(f"{name}-{family}-{shape}", "path", problem, 2, "adelie-2 glmnet", ratio)
    for shape in SHAPES:
        yield _own(f"Lasso-{shape}", "Lasso", data(shape))
        yield _own(f"AdaptiveLasso-{shape}", "AdaptiveLasso", data(shape), f"Lasso-{shape}")
    for shape in [*SIZES, "square", "wide-collinear"]:
        problem, plain = data(shape, "binomial"), f"LassoClassifier-{shape}"
        yield _own(plain, "LassoClassifier", problem)
        yield _own(f"Adaptive{plain}", "AdaptiveLassoClassifier", problem, plain)


def _selectors(data: Data) -> Iterator[Case]:
    for shape in [*SHAPES, *MANY_CLASSES]:
        problem = data(shape, "multinomial" if shape in MANY_CLASSES else "gaussian")
        if shape in ("small", "square", "wide-collinear", "tall-100-classes"):
            yield Case(f"hsic-10-{shape}", "hsic", problem, 2, "pyHSICLasso-block", n_select=10)
        yield _own(f"HSICLasso-{shape}", "HSICLasso", problem)
        for name, times in SELECTORS.items():
            yield _own(f"{name}-{shape}", name, problem, f"HSICLasso-{shape}", times)
    yield Case("mrmr-10-small", "mrmr", data("small"), 2, "fast-select", n_select=10)
    for name in "HSICLasso", "NOCCOLasso", "CKTA", "FVM", "MRMR":
        few, times = f"{name}-30-long", SELECTORS.get(name)
        yield _own(
            few, name, data("long"), "HSICLasso-30-long" if times else "", times or 3, n_select=30
        )
        # Ten times the features, and each is compared with all of those before it.
        yield _own(f"{name}-300-long", name, data("long"), few, 30, n_select=300)
    for shape in SIZES:
        one, problem = f"HSICLasso-{shape}", data(shape)
        yield _own(f"hsic-measure-{shape}", "hsic", problem, one)
        yield _own(f"StabilitySelection-{shape}", "StabilitySelection", problem, one, 100)
    for shape in "small", "wide":  # two splits, each with 11 kernel models
        like = f"KernelRidgeRegression-{shape}"
        yield _own(f"compare-{shape}", "compare", data(shape), like, 30, n_splits=2)


def _smooth(data: Data) -> Iterator[Case]:
    for shape in SHAPES:  # four columns a feature, three times over
        yield _own(f"SpAM-{shape}", "SpAM", data(shape), f"Lasso-{shape}", 12)
    for (name, family), shape in product(KERNEL_MODELS.items(), [*SIZES, "tall-collinear"]):
        problem = data(shape, family)
        yield Case(f"{name}-{shape}", name, problem, 2, "sklearn-kernel", ours="riata-default")


def _input_kinds(data: Data) -> Iterator[Case]:
    names = ["Lasso", "LassoClassifier", "AdaptiveLasso", "HSICLasso", "MRMR", "SpAM"]
    pairs = [*product(names, ["tall", "wide"]), ("KernelStepwise", "wide")]
    pairs += [*product([*names[:4:3], "KernelRidgeRegression"], ["small"])]
    for name, shape in pairs:
        problem = data(shape, "binomial" if "Classifier" in name else "gaussian")
        for kind, (_, plain) in KINDS.items():
            if kind and not (kind == "sparse" and name in DENSE_ONLY):
                like = "" if plain is None else f"{name}-{shape}-{plain}".rstrip("-")
                yield _own(f"{name}-{shape}-{kind}", name, problem, like, given_as=kind)


def _views(data: Data) -> Iterator[Case]:
    """A plot of large data beside that of small data; anything else beside the fit."""
    for name, views in VIEWS.items():
        for view, shape in product(views.split(), SIZES):
            if shape == "tall" and name in ("StabilitySelection", "compare"):
                continue
            like = f"{name}-{shape}"
            if view.startswith("plot"):
                like = "" if shape == "small" else f"{view}-{name}-small"
            yield _own(f"{view}-{name}-{shape}", name, data(shape), like, then=view, n_splits=2)


def _commands(data: Data) -> Iterator[Case]:
    """Beside a process that imports scikit-learn and reads the file."""

    def command(name: str, shape: str, task: str, options: str, like: str, times: float = 3):
        more = {"ours": "riata-command", "like": like and f"{like}-{shape}", "then": options}
        return Case(f"{name}-{shape}", task, data(shape), 1 / times, "", **more)

    for shape in SIZES:
        yield command("read", shape, "read", "", "")
        for method in METHODS.split() if shape == "wide" else ["hsic", "lasso"]:
            yield command(f"select-{method}", shape, "select", f"--method {method}", "read")
        for method in "hsic", "lasso":
            options = f"--method {method} --report PAGE"
            yield command(f"report-{method}", shape, "select", options, f"select-{method}")
    yield command("command-compare", "small", "compare", "", "read", 10)
    yield command("command-demo", "small", "demo", "", "read")
