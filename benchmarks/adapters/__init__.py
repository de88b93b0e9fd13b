"""One module a tool, each imported only in that tool's environment.

ORDER is the memory layout in which the tool gets a dense X. `fit(job, **options)` is what is timed.
`answer(job, fitted)` is not timed, and gives either `selected` (column numbers) or `alphas`,
`intercept` and `coef`, ordered by alpha, then output, then column. If there is a
`prepare(job, folder)`, it is not timed either, and its result takes the place of the job.
"""
