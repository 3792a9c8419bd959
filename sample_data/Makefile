# A rule per stage, then predictions for new rows. Copy it, and set these four.
DATA ?= batches.csv
TARGET ?= yield
NEW ?= new_batches.csv
OUT ?= featcut-out

SHELL := bash
.SHELLFLAGS := -o pipefail -c
.DELETE_ON_ERROR:

# Each stage writes its own list into $(OUT). Exit 3, no signal, stops the build.
STAGE = featcut $(1) $(DATA) --target $(TARGET) --out $(OUT) -q > /dev/null

$(OUT)/predictions.csv: $(OUT)/features.txt $(NEW)
	featcut predict $(OUT) $(NEW) -o $@ -q

$(OUT)/features.txt: $(OUT)/lasso.txt
	$(call STAGE,merge --features $<)

$(OUT)/lasso.txt: $(OUT)/swap.txt
	$(call STAGE,lasso --features $<)

$(OUT)/swap.txt: $(OUT)/screen.txt
	$(call STAGE,swap --features $<)

$(OUT)/screen.txt: $(OUT)/variance.txt
	$(call STAGE,screen --features $<)

$(OUT)/variance.txt: $(DATA)
	$(call STAGE,variance)
