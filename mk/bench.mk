# The benchmarks, with an environment for each file in benchmarks/envs/. See docs/performance.md.
#
#   make bench
#   make bench ARGS="--records 20000 --only ingest --only answers"
#   make bench ARGS="--keep /var/tmp/bench --database sqlite --only answers --match /v1/ops"

BENCH_PEERS := $(basename $(notdir $(wildcard benchmarks/envs/*.txt)))
BENCH_ENVS = $(BENCH_PEERS:%=$(CONVLOG_TEST_ENVS)/bench-%/.built)
CONVLOG_TEST_ENVS ?= .envs

$(BENCH_ENVS): $(CONVLOG_TEST_ENVS)/bench-%/.built: benchmarks/envs/%.txt
	"$(PYTHON)" -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@

.PHONY: bench
bench: $(VENV) $(BENCH_ENVS) $(addprefix $(CONVLOG_TEST_ENVS)/,tensorflow onnx executorch) ## Measure convlog beside its peers
	CONVLOG_TEST_ENVS="$(abspath $(CONVLOG_TEST_ENVS))" $(BIN)/python -m benchmarks $(ARGS)
