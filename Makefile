GO ?= go
TESTFLAGS ?=

LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF := bin/apidiff-$(APIDIFF_VERSION)
PLATFORMS := linux/amd64 linux/arm64 linux/386 darwin/arm64 windows/amd64

.PHONY: test test-race test-rdma test-rdma-host test-ecosystem lint cross bench bench-targets bench-release bench-rdma plot

# Needs only Go and a C compiler. Tests that need root say so and skip.
test:
	$(GO) test $(TESTFLAGS) ./...

test-race:
	$(GO) test -race $(TESTFLAGS) ./...

# Every fuzz target in turn, for FUZZTIME each. The target test runs their seeds.
# Unbounded, shrinking the first new input would take all of that time.
FUZZTIME ?= 10s
.PHONY: fuzz
fuzz:
	@set -e; for package in $$($(GO) list ./...); do \
		targets=$$($(GO) test -list '^Fuzz' $$package); \
		for target in $$(echo "$$targets" | grep '^Fuzz'); do \
			echo "fuzz $$package $$target"; \
			$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $(TESTFLAGS) $$package; \
		done; \
	done

# Other people's libraries, and the Prometheus collector, in modules of their own.
test-ecosystem:
	$(GO) test -C ecosystem -race $(TESTFLAGS) ./...
	$(GO) test -C l5prom -race $(TESTFLAGS) ./...

.PHONY: test-stdlib dist test-install

# Go's own tests of net and net/http, by l5 go test. Needs unshare, ip and user namespaces.
test-stdlib:
	$(GO) run ./internal/tools/stdlibtest $(TESTFLAGS)

.PHONY: test-patched test-newest-go bench-patched test-nats bench-programs
PATCHED = -tags patched ./internal/test/patchedtest

# Package net as "l5 go" patches it.
test-patched:
	$(GO) run ./cmd/l5 go test -race $(TESTFLAGS) $(PATCHED)
	$(GO) run ./cmd/l5 go test -C ecosystem -race $(TESTFLAGS) -tags patched ./patched

# "l5 go" and its patch on the newest Go that it supports, which GOTOOLCHAIN downloads.
test-newest-go: export GOTOOLCHAIN = go1.27.3
test-newest-go:
	$(GO) test -short $(TESTFLAGS) ./internal/cli/gocmd ./internal/test/gotest
	$(GO) run ./cmd/l5 go test $(TESTFLAGS) $(PATCHED)

# What the patch adds to a call: a plain build and a patched one take ROUNDS turns.
bench-patched: ROUNDS = 40
bench-patched:
	$(GO) test -c -o bin/plain.test $(PATCHED)
	$(GO) run ./cmd/l5 go test -c -o bin/patched.test $(PATCHED)
	bin/plain.test -test.run '^$$' -test.bench Beside -test.benchtime $(ROUNDS)x -beside bin/patched.test

# nats-server and a nats.go client, unmodified, built plain and by "l5 go".
test-nats:
	$(GO) run ./internal/tools/programs -programs nats -rounds 1 -duration 500ms

# The same for NATS and etcd, long enough to compare rates. Takes ROUNDS and DURATION.
bench-programs: DURATION ?= 2s
bench-programs:
	$(GO) run ./internal/tools/programs -rounds $(ROUNDS) -duration $(DURATION)

# HEAD as a module zip, in a file GOPROXY. VERSION defaults to HEAD's tag, or
# else a pseudo-version.
dist:
	$(GO) run ./internal/tools/dist dist $(VERSION)

# Follows the README and docs/installing.md, outside the checkout.
test-install:
	PATH="$$($(GO) env GOROOT)/bin:$$PATH" internal/tools/dist/test-install

# Real kernel drivers in two QEMU guests. Installs what it needs on Debian 12.
test-rdma:
	GO=$(GO) lab/run-tests local rxe siw

# This machine's own RDMA devices.
test-rdma-host:
	GO=$(GO) lab/run-tests host

# The tag rdmaheaders needs libibverbs-dev and librdmacm-dev.
lint: $(LINT)
	$(LINT) run ./...
	$(LINT) run --build-tags rdmadevice,rdmaheaders,patched ./...
	$(LINT) run --build-tags nordma ./...
	cd ecosystem && ../$(LINT) run --build-tags patched ./...
	cd l5prom && ../$(LINT) run ./...
	cd ecosystem/programs/nats && ../../../$(LINT) run ./...
	cd ecosystem/programs/etcd && ../../../$(LINT) run ./...
	GOOS=darwin $(LINT) run ./...
	GOOS=windows $(LINT) run ./...

$(LINT):
	GOBIN=$(CURDIR)/bin $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

.PHONY: api api-snapshot
API = PATH="$$($(GO) env GOROOT)/bin:$$PATH" APIDIFF="$(CURDIR)/$(APIDIFF)" internal/tools/api/run

# Fails on any change to the exported API that is incompatible with the release.
api: $(APIDIFF)
	$(API) check

# Makes COMMIT the release that the target api compares with. Commit the result.
api-snapshot: $(APIDIFF)
	$(API) snapshot $(or $(COMMIT),$(error usage: make api-snapshot COMMIT=<release>))

$(APIDIFF):
	GOBIN=$(CURDIR)/bin $(GO) install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
	mv bin/apidiff $@

# Compiles and vets every platform without cgo, and the tag nordma, tests included.
# Needs the same headers as lint.
cross:
	$(GO) vet ./...
	$(GO) vet -C ecosystem -tags patched ./...
	$(GO) vet -C ecosystem/programs/nats ./...
	$(GO) vet -C ecosystem/programs/etcd ./...
	$(GO) vet -tags rdmadevice,rdmaheaders,patched ./...
	$(GO) vet -tags nordma ./...
	@set -e; for p in $(PLATFORMS); do \
		echo "build and vet $$p"; \
		export CGO_ENABLED=0 GOOS=$${p%/*} GOARCH=$${p#*/}; \
		$(GO) build ./...; $(GO) vet -tags rdmadevice ./...; \
		$(GO) vet -tags nordma ./internal/rdma/hostrdma; \
		$(GO) vet -C l5prom ./...; \
	done

# Run it on a quiet machine. It rewrites the results and the plot under docs.
BENCH := bin/bench -rounds 5 -duration 300ms
GOBENCH ?= .
MORE := | tail -n +2
RENAME = $(MORE) | sed 's/,/ $(1),/'
SPIN_TRANSPORTS := -transports tcp,shm,shm-nospin -sizes 64
bench bench-targets bench-release: SHELL := bash
bench bench-targets bench-release: .SHELLFLAGS := -o pipefail -ec
bench:
	$(GO) build -C ecosystem -o ../bin/bench ./bench
	{ $(BENCH) -transports tcp,unix,floor,shm,shm-nospin; \
	$(BENCH) -sizes 64 -conns 32,1000 ping $(MORE); \
	$(BENCH) $(SPIN_TRANSPORTS) -conns 8 dial $(MORE); \
	$(BENCH) -transports tcp,plain-server,plain-client dial $(MORE); } | tee bin/results.csv
	{ taskset -c 0 $(BENCH) -transports tcp,unix,shm -sizes 64 -conns 1 ping http $(call RENAME,on one CPU); \
	taskset -c 0 $(BENCH) $(SPIN_TRANSPORTS) -conns 32 ping http $(call RENAME,on one CPU); \
	GOMAXPROCS=1 $(BENCH) -transports tcp,unix,shm -sizes 64 -conns 1 ping http $(call RENAME,with one P); \
	GOMAXPROCS=64 $(BENCH) $(SPIN_TRANSPORTS) -conns 32 http $(call RENAME,with 64 Ps); \
	} | tee -a bin/results.csv
	mv bin/results.csv docs/results.csv
	$(MAKE) plot
	$(GO) test -run '^$$' -bench $(GOBENCH) -benchtime 1x -timeout 0 ./internal/cli/bench

# The next two targets print a table, and keep every column in a CSV file under bin.
# They take ROUNDS, DURATION (of one turn) and BENCHFLAGS, as in BENCHFLAGS='-beside PATH'.
ROUNDS ?= 5
TURNS = -rounds $(ROUNDS) -duration $(DURATION) $(BENCHFLAGS)
TABLE = cut -d, -f1-4,7-9,15,20-22 | while IFS=, read -ra row; do \
	printf '%-16s %-19s %7s %11s %10s %10s %10s %12s %10s %18s %14s\n' "$${row[@]}"; done

# Where l5net is hardest pressed to beat TCP: short-lived connections and scarce
# CPUs. It takes about four minutes.
TARGETS = bin/l5 bench $(SPIN_TRANSPORTS) $(TURNS)
bench-targets: DURATION ?= 1200ms
bench-targets:
	$(GO) build -o bin/l5 ./cmd/l5
	@{ $(TARGETS) -conns 1,8 dial; \
	$(TARGETS) http-burst http-close first-dial busy-host busy-server $(MORE); \
	taskset -c 0 $(TARGETS) -conns 32 ping http $(call RENAME,on one CPU); \
	GOMAXPROCS=64 $(TARGETS) -conns 32 http $(call RENAME,with 64 Ps); \
	$(TARGETS) paced-10k proxy $(MORE); \
	} | tee bin/targets.csv | $(TABLE)

# The rows of docs/performance.md, with this tree and the commit RELEASE taking turns.
RELEASE ?= $(shell cat internal/tools/api/snapshot/commit)
BESIDE = bin/bench -beside bin/bench-$(RELEASE) -transports tcp,shm $(TURNS)
bench-release: DURATION ?= 300ms
bench-release:
	$(GO) build -C ecosystem -o ../bin/bench ./bench
	tree=$$(mktemp -d); trap 'rm -rf "$$tree"' EXIT; git archive $(RELEASE) | tar -x -C "$$tree"; \
	$(GO) build -C "$$tree/ecosystem" -trimpath -o "$(CURDIR)/bin/bench-$(RELEASE)" ./bench
	@{ $(BESIDE) -sizes 64 -conns 1,32,1000 ping; \
	$(BESIDE) -conns 1000 fanin $(MORE); \
	$(BESIDE) -sizes 1MiB ping $(MORE); \
	$(BESIDE) -conns 1 stream ycsb $(MORE); \
	$(BESIDE) http fasthttp grpc $(MORE); \
	taskset -c 0 $(BESIDE) -sizes 64 -conns 1 ping http $(call RENAME,on one CPU); \
	GOMAXPROCS=1 $(BESIDE) -sizes 64 -conns 1 ping http $(call RENAME,with one P); \
	$(BESIDE) -transports plain-server,plain-client dial $(MORE); \
	$(BESIDE) paced bystander $(MORE); \
	} | tee bin/release.csv | $(TABLE)

# What unread bytes and idle connections cost in memory, beside TCP. Run it alone, as
# root. It takes about four minutes.
.PHONY: bench-memory
MEMORYBENCH ?= Memory|Idle
bench-memory:
	$(GO) test $(TESTFLAGS) -run '^$$' -bench '^Benchmark($(MEMORYBENCH))' -benchtime 1x -timeout 0 ./internal/cli/bench

plot:
	$(GO) run ./internal/tools/plot <docs/results.csv >docs/results.svg

bench-rdma:
	GO=$(GO) lab/bench rxe
	GO=$(GO) lab/bench siw
	GO=$(GO) lab/bench-scale rxe
	GO=$(GO) lab/bench-scale siw
	GO=$(GO) lab/bench-keepalive rxe
	GO=$(GO) lab/bench-keepalive siw

# One stream on a modelled link of 100 Gb/s, in slowed time. It takes about a minute.
.PHONY: bench-rdma-model
bench-rdma-model:
	$(GO) test -run '^$$' -bench ModelledLink -benchtime 1x ./rdmaconn

# Checked traffic among processes that are killed and stopped at random, with
# readers that stall and are evicted.
.PHONY: soak
SOAK ?= 10m
soak:
	$(GO) test $(TESTFLAGS) -count 1 -v -timeout 0 -run '^TestSoak$$' ./internal/test/soak -soak $(SOAK)
