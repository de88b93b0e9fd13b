"""The estimators' errors, warnings and notes in the terms of the command line."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from riata.cli.loading import Loaded
from riata.cli.output.progress import announcing_compilation, showing_progress
from riata.runtime.errors import RiataWarning

# The estimators' messages name Python arguments. These are the options that stand for them.
_AS_OPTIONS = {
    r"\b(task|family|alpha|pilot)=['\"](\w+)['\"]": r"--\1 \2",
    r"\(alpha_min_ratio or max_features\), or lower l1_ratio": "with --alpha or -k",
    r"give alpha_min_ratio": "give a larger -k or a smaller --alpha",
    r"; the path's kkt_violation shows how far off it is": "",
    r"\bsample_weight\b(?!')": "--weights",
    r"(?<=['\"]) of [Xy]\b": "",
    r"Use Lasso for numbers": "Leave out --task and --family",
    r"Treat it as (regression|classification)": r"Use --task \1",
    r"^y must be one column; got": "Give one --target, not",
    r"(?<=values of )y(?= were)|(?<=values in )y(?=, so)": "the target",
    r", or set clip_y=False": "",
    r"^Unknown label type: there": "There",
    r"(?<=needs )y(?= to be)|(?<=correct )y(?=\.$)": "the target",
    r"(?<=, but )y(?= is)": "it",
    r"(?<=classes of )y|(?<=kernel of )y|(?<=determine )y|(?<=row of )y": "the target",
    r"(?<=['\"]) of covariates\b": "",
    r"\bX(?= has no more| to explain| is constant)": "the file",
    r"; X has n_samples=": "; the file has ",
    r"Correct it, or make the column categorical": (
        "Correct it, take it as a gap with --missing TEXT, or give the column to --categorical"
    ),
    r"(?<=leak: )y|(?<=only once )y|(?<=depends on )y": "the target",
    r"^Every column of X": "Every feature",
    r"Ask for a number of features to rank": "-k N ranks",
    r"(?<=the most that )'auto' takes\. Ask for a larger number": "-k auto takes. Give -k N",
    r"convert them to numbers": "correct the words among them or name those with --missing",
    r"give them as text": "give the column to --categorical",
    r"^y (?=was|has|is|must|holds)": "The target ",
}


def reword(message: object, loaded: Loaded) -> str:
    """With options for arguments, names for positions, and lines of the file for rows."""

    def name(positions: re.Match[str]) -> str:
        return ", ".join(repr(loaded.roles.features[int(j)]) for j in positions[0].split(", "))

    # Only a dataframe carries names to an estimator. Otherwise its messages give positions.
    text = re.sub(r"(?<=selected: )\d+(, \d+)*|(?<=column )\d+(?= of X)", name, str(message))
    for pattern, option in _AS_OPTIONS.items():
        text = re.sub(pattern, option, text)
    return re.sub(
        r"row (\d+) \(counting from 0\)", lambda row: loaded.table.locate(int(row[1])), text
    )


@contextmanager
def fitting(loaded: Loaded) -> Iterator[list[str]]:
    """Reword an error of the block. After it, the list holds its warnings."""
    warned: list[str] = []
    with announcing_compilation(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RiataWarning)
        try:
            with showing_progress("Selecting"):
                yield warned
        except ValueError as error:
            raise ValueError(reword(error, loaded)) from error
    warned += [reword(warning.message, loaded) for warning in caught]
