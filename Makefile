GO ?= go
TESTFLAGS ?=

LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)
PLATFORMS := linux/amd64 linux/arm64 linux/386 darwin/arm64 windows/amd64

.PHONY: test test-race lint cross bench

# Needs only Go and a C compiler. Tests that need root say so and skip.
test:
	$(GO) test $(TESTFLAGS) ./...

test-race:
	$(GO) test -race $(TESTFLAGS) ./...

lint: $(LINT)
	$(LINT) run ./...
	GOOS=darwin $(LINT) run ./...
	GOOS=windows $(LINT) run ./...

$(LINT):
	GOBIN=$(CURDIR)/bin $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

# Compiles and vets every platform without cgo, tests included.
cross:
	$(GO) vet ./...
	@set -e; for p in $(PLATFORMS); do \
		echo "build and vet $$p"; \
		export CGO_ENABLED=0 GOOS=$${p%/*} GOARCH=$${p#*/}; \
		$(GO) build ./...; $(GO) vet ./...; \
	done

bench:
	$(GO) test -run '^$$' -bench . -benchtime 1x ./internal/bench
