# Every target first installs what is missing and builds. See docs/development.md.

.PHONY: build demo test test-install sanitize fuzz lint format bench wheel bundle

build:
	@scripts/setup.sh

demo: build
	.venv/bin/python examples/denoise.py

test: build
	scripts/test.sh $(ARGS)

test-install: build
	.venv/bin/lit -sv --param rebuild test/Embedding

sanitize: build
	scripts/sanitize.sh test $(ARGS)

fuzz: build
	scripts/sanitize.sh fuzz $(ARGS)

lint: build
	scripts/lint.sh

format: build
	scripts/lint.sh --fix

bench: build
	.venv/bin/python -m benchmarks $(ARGS)

wheel: build
	scripts/wheel.sh

bundle: build
	scripts/bundle.sh
