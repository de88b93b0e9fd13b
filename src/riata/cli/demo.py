"""`riata demo`: the three methods on data that needs no file."""

import riata
from riata.cli.progress import announcing_compilation
from riata.cli.terminal import number, print_line, print_table
from riata.evaluation.datasets import load_boston
from riata.evaluation.generators import make_data1

_DATA1_ROWS = 300
_DATA1_TERMS = ("-2 sin(2 x0)", "x1^2", "x2", "exp(-x3)")
_DATA1_SHOWN = 6


def run() -> None:
    with announcing_compilation():
        _show_boston()
        print_line()
        _show_data1()
    print_line()
    print_line("Now your own table: riata select FILE --target COLUMN", "bold")


def _show_boston() -> None:
    X, y, names = load_boston()
    print_line("1. Lasso and Adaptive Lasso: what predicts home values in Boston?", "bold")
    print_line(f"{len(X)} census tracts; each penalty is the best in 10-fold cross-validation.")
    models = [riata.Lasso(alpha="min").fit(X, y), riata.AdaptiveLasso(alpha="min").fit(X, y)]
    rows = [
        [name, *(number(m.coef_[j]) if m.coef_[j] else "dropped" for m in models)]
        for j, name in enumerate(names)
    ]
    rows += [
        ["intercept", *(number(m.intercept_) for m in models)],
        [],
        ["features kept", *(str(len(m.indices_)) for m in models)],
        ["alpha", *(number(m.alpha_) for m in models)],
        ["training RMSE", *(f"{m.rmse_:.3f}" for m in models)],
        ["training R2", *(f"{m.r2_:.4f}" for m in models)],
    ]
    print_line()
    print_table(["coefficient", "Lasso", "Adaptive Lasso"], rows, name_column=0)
    print_line()
    print_line(
        "Data: Harrison and Rubinfeld (1978). Its `black` column is ethically troubled: it builds "
        "in the assumption that racial segregation raises prices. It is kept only to match "
        "published results.",
        "dim",
    )


def _show_data1() -> None:
    X, y, true = make_data1(_DATA1_ROWS)
    print_line("2. HSIC Lasso: effects that are not straight lines", "bold")
    print_line(f"y = {' + '.join(_DATA1_TERMS)} + noise; {len(X)} rows, {X.shape[1]} features.")
    hsic = riata.HSICLasso(n_features_to_select=_DATA1_SHOWN).fit(X, y)
    terms = dict(zip(true, _DATA1_TERMS, strict=True))
    rows = [[f"x{j}", number(hsic.scores_[j]), terms.get(j, "none")] for j in hsic.indices_]
    print_line()
    print_table(["feature", "score", "true effect"], rows, name_column=0)
    print_line()
    n_found = sum(j in terms for j in hsic.indices_[: len(true)])
    print_line(f"Its top {len(true)} hold {n_found} of the {len(true)} true features.")
