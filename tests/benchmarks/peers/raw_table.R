# The table as the harness writes it for peers, from the folder named by the first argument.
arguments <- commandArgs(trailingOnly = TRUE)
table <- file(file.path(arguments[1], "table.f64"), "rb")
shape <- readBin(table, "double", 2)
fold <- readBin(table, "double", shape[1])
y <- readBin(table, "double", shape[1])
x <- matrix(readBin(table, "double", prod(shape)), shape[1], dimnames = list(NULL, 1:shape[2]))
close(table)
