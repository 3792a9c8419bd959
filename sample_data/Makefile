# A rule per stage, then predictions for new rows. Copy it, and set these four.
DATA ?= batches.csv
TARGET ?= yield
NEW ?= new_batches.csv
OUT ?= featcut-out
# Further settings, such as fdr = 0.1, go into this TOML file if you name one.
CONFIG ?=

SHELL := bash
.SHELLFLAGS := -o pipefail -c
.DELETE_ON_ERROR:

# Each stage writes its own list into $(OUT). Exit 3, no signal, stops the build.
STAGE = featcut $(1) $(DATA) --target $(TARGET) --out $(OUT) $(CONFIG:%=--config %) -q > /dev/null

# Exit 4, drift, keeps the old predictions. Milder shifts are notes on standard error.
$(OUT)/predictions.csv: $(OUT)/features.txt $(NEW)
	featcut predict $(OUT) $(NEW) -o $@

$(OUT)/features.txt: $(OUT)/lasso.txt
	$(call STAGE,merge --features $<)

$(OUT)/lasso.txt: $(OUT)/swap.txt
	$(call STAGE,lasso --features $<)

$(OUT)/swap.txt: $(OUT)/screen.txt
	$(call STAGE,swap --features $<)

$(OUT)/screen.txt: $(OUT)/variance.txt
	$(call STAGE,screen --features $<)

$(OUT)/variance.txt: $(DATA) $(CONFIG)
	$(call STAGE,variance)
