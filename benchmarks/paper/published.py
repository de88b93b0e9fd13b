"""The figures of Yamada, Jitkrittum, Sigal, Xing and Sugiyama (2014), arXiv 1202.0515."""

ROWS = (60, 100, 140, 200)
# Read from Figure 1, at each of ROWS. Each is a mean of 30 runs.
RECOVERY = {
    "Data1": {
        "HSIC Lasso": (0.43, 0.63, 0.76, 0.88),
        "NOCCO Lasso": (0.33, 0.63, 0.73, 0.88),
        "SpAM": (0.49, 0.69, 0.79, 0.92),
        "FVM": (0.05, 0.30, 0.43, 0.62),
    },
    "Data2": {
        "HSIC Lasso": (0.52, 0.79, 0.94, 0.99),
        "NOCCO Lasso": (0.43, 0.71, 0.88, 0.96),
        "SpAM": (0.22, 0.32, 0.38, 0.42),
        "FVM": (0.14, 0.29, 0.54, 0.79),
    },
}

SIZES = (10, 20, 30, 40, 50)
SETS = ("warpAR10P", "warpPIE10P", "pixraw10P", "orlraws10P", "TOX-171")
# Table 3, for each of SETS: the mean over SIZES and 100 splits.
ACCURACY = {
    "HSIC Lasso": (0.848, 0.971, 0.964, 0.938, 0.781),
    "NOCCO Lasso": (0.846, 0.972, 0.964, 0.941, 0.788),
    "SpAM": (0.551, 0.898, 0.857, 0.669, 0.691),
    "FVM": (0.795, 0.955, None, None, 0.686),
    "mRMR": (0.745, 0.895, 0.769, 0.782, 0.709),
    "cKTA": (0.709, 0.884, 0.920, 0.848, 0.804),
}
# Approximate. That of mRMR runs from 0.65 to 0.75 with m.
TRIM32_CORRELATION = {"HSIC Lasso": 0.72, "NOCCO Lasso": 0.72, "mRMR": 0.70}
