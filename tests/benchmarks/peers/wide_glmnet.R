# The wide logistic sweep with cv.glmnet, on both cores. Prints the mean held-out log loss.
suppressMessages({ library(glmnet); library(doMC) })
registerDoMC(2)
source(file.path("tests", "benchmarks", "peers", "raw_table.R"))

penalties <- exp(seq(log(0.3), log(0.003), length.out = 100))
search <- function(rows) {
  cv.glmnet(x[rows, ], y[rows], family = "binomial", lambda = penalties,
            foldid = as.integer(factor(fold[rows])), parallel = TRUE)
}
losses <- sapply(sort(unique(fold)), function(held_out) {
  test <- fold == held_out
  p <- predict(search(!test), x[test, ], s = "lambda.min", type = "response")
  -mean(y[test] * log(p) + (1 - y[test]) * log(1 - p))
})
final <- search(fold >= 0)
cat(mean(losses), "\n")
