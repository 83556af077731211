# Runs the last release itself beside this code: its programs, its client and what it stores.
#
#   make test-release
#   make test-release RELEASE=v0.3.0 ARGS="-k sqlite"

CONVLOG_TEST_ENVS ?= .envs
RELEASE ?= cfc6e4d
UNPACKED_RELEASE := $(abspath $(CONVLOG_TEST_ENVS))/release-$(RELEASE)

$(UNPACKED_RELEASE):
	mkdir -p $@.part
	git archive --output $@.part/source.tar $(RELEASE)
	tar -xf $@.part/source.tar -C $@.part
	mv $@.part $@

.PHONY: test-release
test-release: $(VENV) $(UNPACKED_RELEASE)
	CONVLOG_TEST_RELEASE=$(UNPACKED_RELEASE) $(BIN)/pytest tests/releases $(ARGS)
