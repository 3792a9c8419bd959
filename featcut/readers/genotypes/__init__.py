"""Variants, their alleles, and the files that hold their genotypes."""
