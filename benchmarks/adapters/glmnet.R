# The worker for glmnet. worker.py describes the dialogue, job.py the files.
suppressMessages(library(glmnet))
in_parallel <- jsonlite::fromJSON(commandArgs(trailingOnly = TRUE))$parallel
doParallel::registerDoParallel(cores = length(parallel::mcaffinity()))

load_job <- function(folder) {
  index <- jsonlite::read_json(file.path(folder, "index.json"), simplifyVector = TRUE)
  job <- index$settings
  for (name in names(index$shapes)) {
    shape <- index$shapes[[name]]
    values <- readBin(file.path(folder, name), "double", prod(shape))
    job[[name]] <- if (length(shape) == 2) matrix(values, shape[1], byrow = TRUE) else values
  }
  if (is.null(job$X)) {
    dims <- c(length(job$y), length(job$indptr) - 1)
    job$X <- sparseMatrix(job$indices, p = job$indptr, x = job$data, dims = dims, index1 = FALSE)
  }
  if (job$family == "cox") job$y <- survival::Surv(job$y[, 1], job$y[, 2])
  job
}

fit <- function(job) {
  family <- if (job$family == "gamma") Gamma(link = "log") else job$family
  cv <- function(...) cv.glmnet(job$X, job$y, foldid = job$folds + 1, parallel = in_parallel, ...)
  if (job$task == "adaptive") {
    pilot <- coef(cv(alpha = 0), s = "lambda.min")[-1]
    return(cv(penalty.factor = 1 / abs(pilot)))
  }
  solve <- if (job$task == "cv") cv else function(...) glmnet(job$X, job$y, ...)
  solve(
    family = family, alpha = job$l1_ratio, lambda = job$alphas,
    type.multinomial = "grouped", cox.ties = "efron"
  )
}

answer <- function(job, fitted) {
  if (job$task == "adaptive") return(list(selected = which(coef(fitted)[-1] != 0) - 1))
  path <- if (job$task == "cv") fitted$glmnet.fit else fitted
  by_output <- if (is.list(path$beta)) path$beta else list(path$beta)
  list(
    alphas = path$lambda,
    intercept = if (job$family == "cox") 0 * path$lambda else path$a0,
    coef = do.call(rbind, lapply(by_output, as.matrix))
  )
}

save_answer <- function(folder, arrays) {
  dir.create(folder, showWarnings = FALSE)
  for (name in names(arrays)) writeBin(as.double(arrays[[name]]), file.path(folder, name))
  jsonlite::write_json(list(shapes = lapply(arrays, length)), file.path(folder, "index.json"))
}

requests <- file("stdin", "r")
while (length(folder <- readLines(requests, 1))) {
  invisible(fit(load_job(file.path(folder, "warm-up"))))
  job <- load_job(file.path(folder, "job"))
  invisible(gc())
  writeLines("ready")
  while (readLines(requests, 1) == "fit") {
    start <- Sys.time()  # system.time counts only whole milliseconds
    fitted <- fit(job)
    seconds <- as.numeric(Sys.time() - start, units = "secs")
    writeLines(format(seconds))
  }
  save_answer(file.path(folder, "answer"), answer(job, fitted))
  writeLines("written")
}
