"""The results folder: what is published in it, and what is kept so that work is not redone."""
