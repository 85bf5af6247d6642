GO ?= go
TESTFLAGS ?=

LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)
PLATFORMS := linux/amd64 linux/arm64 linux/386 darwin/arm64 windows/amd64

.PHONY: test test-race test-rdma test-rdma-host lint cross bench

# Needs only Go and a C compiler. Tests that need root say so and skip.
test:
	$(GO) test $(TESTFLAGS) ./...

test-race:
	$(GO) test -race $(TESTFLAGS) ./...

# Real kernel drivers in two QEMU guests. Installs what it needs on Debian 12.
test-rdma:
	GO=$(GO) lab/run-tests local rxe siw

# This machine's own RDMA devices.
test-rdma-host:
	GO=$(GO) lab/run-tests host

# The tag rdmaheaders needs libibverbs-dev and librdmacm-dev.
lint: $(LINT)
	$(LINT) run ./...
	$(LINT) run --build-tags rdmadevice,rdmaheaders ./...
	GOOS=darwin $(LINT) run ./...
	GOOS=windows $(LINT) run ./...

$(LINT):
	GOBIN=$(CURDIR)/bin $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

# Compiles and vets every platform without cgo, tests included. Needs the same
# headers as lint.
cross:
	$(GO) vet ./...
	$(GO) vet -tags rdmadevice,rdmaheaders ./...
	@set -e; for p in $(PLATFORMS); do \
		echo "build and vet $$p"; \
		export CGO_ENABLED=0 GOOS=$${p%/*} GOARCH=$${p#*/}; \
		$(GO) build ./...; $(GO) vet -tags rdmadevice ./...; \
	done

bench:
	$(GO) test -run '^$$' -bench . -benchtime 1x ./internal/bench
