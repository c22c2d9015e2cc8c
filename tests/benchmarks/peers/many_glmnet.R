# A loop of nested cv.glmnet over targets, on both cores. Prints the mean held-out squared error.
suppressMessages({ library(glmnet); library(parallel) })
source(file.path("tests", "benchmarks", "peers", "raw_table.R"))
file <- file.path(commandArgs(TRUE)[1], "targets.f64")
targets <- matrix(readBin(file, "double", file.size(file) / 8), nrow(x))

nested <- function(y) {
  search <- function(rows) {
    cv.glmnet(x[rows, ], y[rows], nlambda = 50, foldid = as.integer(factor(fold[rows])))
  }
  known <- !is.na(y)
  final <- search(known)
  mean(sapply(unique(fold), function(held_out) {
    test <- known & fold == held_out
    mean((predict(search(known & !test), x[test, ], s = "lambda.min") - y[test])^2)
  }))
}
errors <- mclapply(seq_len(ncol(targets)), function(j) nested(targets[, j]), mc.cores = 2)
cat(mean(unlist(errors)), "\n")
