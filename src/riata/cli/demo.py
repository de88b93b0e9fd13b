"""`riata demo`: the three methods on data that needs no file."""

from typing import Any, NamedTuple

import riata
from riata.cli.output.progress import announcing_compilation
from riata.cli.output.terminal import print_line, print_table
from riata.cli.output.wording import number
from riata.runtime.arrays import Floats
from riata.runtime.messages import default_names

_DATA1_ROWS = 300
_DATA1_TERMS = ("-2 sin(2 x0)", "x1^2", "x2", "exp(-x3)")
_DATA1_SHOWN = 6


class Lesson(NamedTuple):
    title: str
    opening: str
    headers: list[str]
    rows: list[list[str]]
    closing: str
    selector: Any
    X: Floats
    y: Floats
    target: str
    names: list[str]


def run() -> list[Lesson]:
    with announcing_compilation():
        lessons = [_show(1, _boston(), closing_style="dim"), _show(2, _data1())]
    print_line("Now your own table: riata select FILE --target COLUMN", "bold")
    return lessons


def _show(place: int, lesson: Lesson, closing_style: str = "") -> Lesson:
    print_line(f"{place}. {lesson.title}", "bold")
    print_line(lesson.opening)
    print_line()
    print_table(lesson.headers, lesson.rows, name_column=0)
    print_line()
    print_line(lesson.closing, closing_style)
    print_line()
    return lesson


def _boston() -> Lesson:
    X, y, names = riata.load_boston()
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
    return Lesson(
        "Lasso and Adaptive Lasso: what predicts home values in Boston?",
        f"{len(X)} census tracts; each penalty is the best in 10-fold cross-validation.",
        ["coefficient", "Lasso", "Adaptive Lasso"],
        rows,
        "Data: Harrison and Rubinfeld (1978). Its `black` column is ethically troubled: it builds "
        "in the assumption that racial segregation raises prices. It is kept only to match "
        "published results.",
        *(models[0], X, y, "medv", names),
    )


def _data1() -> Lesson:
    X, y, true = riata.make_data1(_DATA1_ROWS)
    names = default_names(X.shape[1])
    hsic = riata.HSICLasso(n_features_to_select=_DATA1_SHOWN).fit(X, y)
    terms = dict(zip(true, _DATA1_TERMS, strict=True))
    n_found = sum(j in terms for j in hsic.indices_[: len(true)])
    return Lesson(
        "HSIC Lasso: effects that are not straight lines",
        f"y = {' + '.join(_DATA1_TERMS)} + noise; {len(X)} rows, {X.shape[1]} features.",
        ["feature", "score", "true effect"],
        [[names[j], number(hsic.scores_[j]), terms.get(j, "none")] for j in hsic.indices_],
        f"Its top {len(true)} hold {n_found} of the {len(true)} true features.",
        *(hsic, X, y, "y", names),
    )
