# `make benchmark` in the root runs this. Use an otherwise idle Linux machine; see docs/speed.md.
PYTHON := cd .. && .venv/bin/python
PEERS := .venv-peers/bin/python
OUT := benchmarks/results

.PHONY: all inputs methods advice features command proofs quality optimality retraining plot
.PHONY: ellice million pipeline gpu

all:
	$(MAKE) methods advice features command
	OMP_NUM_THREADS=1 $(MAKE) --jobs 2 --old-file inputs proofs retraining quality optimality
	$(MAKE) plot

../.venv-peers/installed: peers.txt
	$(PYTHON) -m venv .venv-peers
	../$(PEERS) -m pip install --requirement $<
	touch $@

inputs: ../.venv-peers/installed
	$(MAKE) -C .. .venv/libraries paper
	$(PYTHON) -m snakemake --cores 1 data/raw/german.data

methods: inputs
	$(PYTHON) benchmarks/speed_methods.py $(OUT)/methods.csv --peers $(PEERS)

advice: inputs
	$(PYTHON) benchmarks/advice_speed.py $(OUT)/advice.csv --peers $(PEERS)

features: inputs
	$(PYTHON) benchmarks/advice_features.py $(OUT)/features.csv

command: inputs
	$(PYTHON) benchmarks/advice_command.py $(OUT)/command.csv

quality: inputs
	$(PYTHON) benchmarks/advice_quality.py $(OUT)/advice_quality.csv --peers $(PEERS)

optimality: inputs
	$(PYTHON) benchmarks/optimality.py $(OUT)/optimality.csv

proofs: inputs
	$(PYTHON) benchmarks/proofs.py $(OUT)/proofs.csv --peers $(PEERS)

retraining: inputs
	$(PYTHON) benchmarks/retraining.py $(OUT)/retraining.csv

plot:
	$(PYTHON) benchmarks/speed_plot.py $(OUT) docs/images/speed.png

# Not part of `all`: each takes about ten minutes, and the last needs a CUDA build of torch.
ellice: inputs
	$(PYTHON) benchmarks/retraining_ellice.py $(OUT)/ellice.csv --peers $(PEERS)

million: inputs
	$(PYTHON) benchmarks/advice_command.py $(OUT)/million.csv --rows 1000000

pipeline: inputs
	$(PYTHON) benchmarks/speed_pipeline.py $(OUT)/pipeline.csv

gpu: inputs
	$(PYTHON) benchmarks/speed_gpu.py $(OUT)/gpu.csv
