# One forest on one core. Arguments: folder, trees, mtry, classes (0 or 1), leading categories.
suppressMessages(library(ranger))
source(file.path("tests", "benchmarks", "peers", "raw_table.R"))
setting <- as.integer(arguments[-1])
if (setting[3]) y <- factor(y)
if (setting[4]) {
  x <- as.data.frame(x)
  for (j in 1:setting[4]) x[[j]] <- factor(x[[j]])
}
train <- fold > 0
x_train <- x[train, ]
x_test <- x[!train, ]
seconds <- system.time({
  forest <- ranger(x = x_train, y = y[train], num.trees = setting[1], mtry = setting[2],
                   num.threads = 1, oob.error = FALSE, verbose = FALSE,
                   respect.unordered.factors = if (setting[4]) "order" else "ignore")
  predicted <- predict(forest, x_test, num.threads = 1)$predictions
})[["elapsed"]]
cat(seconds, if (setting[3]) mean(predicted != y[!train]) else sqrt(mean((predicted - y[!train])^2)))
