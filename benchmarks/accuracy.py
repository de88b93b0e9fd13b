"""Judges an answer from its coefficients alone, with no help from the tool that gave it."""

from collections.abc import Collection

import numpy as np

from benchmarks import losses
from benchmarks.job import Job


def of_path(job: Job, answer: dict) -> dict:
    """The objective at each grid position solved, the worst KKT violation, the largest model."""
    n, p = job.X.shape
    alphas = answer["alphas"]
    coef = answer["coef"].reshape(len(alphas), -1, p)
    etas = (job.X @ coef.reshape(-1, p).T + answer["intercept"].ravel()).reshape(n, len(alphas), -1)
    loss = losses.BY_FAMILY[job.family]
    totals, residuals = zip(*(loss(job.y, eta) for eta in etas.swapaxes(0, 1)), strict=True)
    descents = (job.X.T @ np.hstack(residuals) / n).reshape(p, len(alphas), -1).swapaxes(0, 1)
    objective, violations = {}, []
    for alpha, total, beta, descent in zip(alphas, totals, coef, descents, strict=True):
        # A row for each set of coefficients that enters together.
        beta, descent = (array.reshape(p // job.group_size, -1) for array in (beta.T, descent))
        l1, l2 = alpha * job.l1_ratio * np.sqrt(job.group_size), alpha * (1 - job.l1_ratio)
        norms = np.linalg.norm(beta, axis=1)
        position = np.abs(np.log(job.alphas / alpha)).argmin()
        objective[str(position)] = total / n + l1 * norms.sum() + l2 / 2 * norms @ norms
        direction = beta / np.where(norms > 0, norms, 1)[:, None]
        imbalance = np.linalg.norm(descent - l2 * beta - l1 * direction, axis=1)
        violations.append(np.max(imbalance - l1 * (norms == 0), initial=0) / alpha)
    largest = int(coef.any(axis=1).sum(axis=1).max())
    return {"objective": objective, "kkt": float(np.max(violations)), "largest_model": largest}


def of_selection(answer: dict, wanted: Collection[int]) -> dict:
    selected = set(answer["selected"].astype(int).tolist())
    return {"found": len(selected & set(wanted)), "wanted": len(wanted), "selected": len(selected)}


def worst_gap(result: dict, results: Collection[dict]) -> float:
    """The largest relative excess of an objective over the lowest that any tool reached."""
    objectives = [other.get("objective", {}) for other in results]
    return max(
        value / min(other.get(position, np.inf) for other in objectives) - 1
        for position, value in result["objective"].items()
    )
