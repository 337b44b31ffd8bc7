# Every target first installs what is missing and builds. See docs/development.md.

.PHONY: build demo test lint format bench bundle

build:
	@scripts/setup.sh

demo: build
	.venv/bin/python examples/denoise.py

test: build
	scripts/test.sh $(ARGS)

lint: build
	scripts/lint.sh

format: build
	scripts/lint.sh --fix

bench: build
	.venv/bin/python -m benchmarks $(ARGS)

bundle: build
	scripts/bundle.sh
