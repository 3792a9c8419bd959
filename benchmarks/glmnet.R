# Rscript glmnet.R FILE: cv.glmnet on a matrix of doubles, which `Given.file` describes.
suppressMessages(library(glmnet))
file <- commandArgs(TRUE)[1]
about <- scan(paste0(file, ".txt"), "", quiet = TRUE)
family <- about[1]
cells <- matrix(readBin(file, "double", file.size(file) / 8), as.integer(about[2]))
outcome <- if (family == "cox") 1:2 else 1
y <- cells[, outcome]
if (family == "cox") colnames(y) <- c("time", "status")
fit <- cv.glmnet(cells[, -outcome], y, family = family, nfolds = 5, type.multinomial = "grouped")
