# The first run of a target that needs kube-apiserver builds it, which takes minutes.

SHELL := bash
.SHELLFLAGS := -o errexit -o pipefail -c
MODULES := . ctrlshard test examples/tekton examples/eventing examples/operators
# These are the benchmarks that a user decides by. BENCH=. adds those that guide work on the library.
USERS_BENCH := Cost Throughput TenTimesTheObjects NewChanges Restart Newcomer NoGateZipf NoGateLongSelectors BadServer \
	TektonTraffic NoGateTektonTraffic TektonStart TektonRollout OwnerStart OwnerRuns UnevenSizes UnevenWork MemoryLimit AsFullAsStock SlowRead LeaseTraffic \
	ServerCost ServerGrowth ControllerHeap SharedNamespace Borrowing ManyFirstReads Recovery SecondLoss ThrottledServer SlowWrites MovePause KillBySize FirstRollout \
	OperatorCost OperatorThroughput OperatorCrash
BENCH ?= $(subst $() ,|,$(USERS_BENCH:%=^Benchmark%$$))
REPEAT ?= 1

.PHONY: help controlplane test demo demo-tekton image-tekton lint codegen verify-codegen verify-api verify-pin \
	test-short test-on-servers test-without-servers test-on-call test-deletions test-client-gates test-alerts test-tekton test-eventing test-operators test-deploy test-dist dist test-image test-old-server compat mutants fuzz soak soak-simulation soak-processes bench bench-old-server

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-17s %s\n", $$1, $$2 }' Makefile

controlplane: ## Build kube-apiserver and etcd, and print their folder
	@hack/controlplane.sh

# This is "go test" with a line for each test as it ends, and the failures once more at the end.
GO_TEST = "$$($(CURDIR)/hack/tool.sh gotestsum)" --hide-summary skipped --format

# Most of the time of a test on a real server is waiting, so the tests that need only the CPU run beside them.
# GOGC trades memory for CPU in the compiler, the tests and the servers. It does not reach the replicas.
test: controlplane ## Run the tests, with the race detector
	@hack/tool.sh gotestsum >/dev/null && hack/tool.sh promtool >/dev/null
	@GOGC=300 $(MAKE) --no-print-directory --jobs 2 test-on-servers test-without-servers

test-short: ## Run the unit tests and a few simulations, which need no control plane
	go test -race -short -timeout 30m ./...
	cd ctrlshard && go test -race ./...

# Each of these tests has a control plane of its own.
test-on-servers:
	@echo "==> The sample controller on real API servers, and then Tekton"
	@cd test && $(GO_TEST) testname -- -race -p 1 -parallel 7 -timeout 60m ./e2e ./tekton

# A simulation has one goroutine, and the race detector slows it sevenfold, so most seeds run without it.
test-without-servers:
	@echo "==> Unit tests, and then simulations, the generator, an adopter's module and mutants"
	@nice $(GO_TEST) pkgname --format-hide-empty-pkg -- -race -short -timeout 30m ./...
	@cd ctrlshard && nice $(GO_TEST) pkgname --format-hide-empty-pkg -- -race ./...
	@nice $(GO_TEST) pkgname -- -timeout 30m ./internal/replica/engine ./internal/pure/balance
	@cd test && nice $(GO_TEST) pkgname --format-hide-empty-pkg -- -race -timeout 60m $$(go list ./... | grep -vE '/test/(e2e|tekton|eventing|operators|deploy|dist)$$')

test-on-call: controlplane ## Cause each fault of docs/failures.md, and hold status, metrics and alerts to the journals
	cd test && go test -race -v -parallel 5 -timeout 60m ./e2e -run TestOnCall -every-incident

test-deletions: controlplane ## See that none of 10,000 deletions is lost in 20 moves
	cd test && go test -v -count 1 -timeout 30m ./e2e -run 'TestNoDeletionIsLostInAMove' -parallel 2 -deletions 10000 -deletion-moves 20

test-client-gates: controlplane ## Compare a sharded informer with a stock one on a real server, under each feature gate of client-go
	cd test && go test -race -v ./e2e -run TestInformersAgreeWithStock -client-gates

# It is not run by "go run", which would exit on Ctrl-C before it has cleaned up.
demo: controlplane ## Scale a sample controller up and down, with the feature gate and without
	@cd test && go build -o ../bin/demo ./cmd/demo
	@exec bin/demo

demo-tekton: controlplane ## Scale Tekton Pipelines while it runs pipelines
	@cd test && go build -o ../bin/demo ./cmd/demo
	@exec bin/demo tekton

image-tekton: ## Build the sharded Tekton controller's image, push it to KO_DOCKER_REPO, and print its name
	@: "$${KO_DOCKER_REPO:?set it to the repository to push to, such as example.com/sharded-tekton}"; \
	ko="$$(hack/tool.sh ko)"; cd examples/tekton && "$$ko" build --bare $(KO_FLAGS) .

# The linter finds a cached finding by its file's content, and reports it under
# the path where it first saw it, which no exclusion matches in another checkout.
# So each checkout has a cache of its own.
lint: ## Run go vet and golangci-lint in every module
	lint="$$(hack/tool.sh golangci-lint)"; \
	export GOLANGCI_LINT_CACHE="$$lint-cache$(CURDIR)"; \
	for module in $(MODULES); do (cd $$module && go vet ./... && "$$lint" run ./...); done

codegen: ## Rewrite the generated code
	hack/update-codegen.sh

verify-codegen: ## Check that the generated code is current
	hack/verify-codegen.sh

verify-api: ## Check that the exported API is compatible with the release's
	hack/verify-api.sh

verify-pin: ## Check that ctrlshard requires a commit with today's core
	hack/pin-core.sh --check

test-alerts: ## Test the Prometheus rules with promtool
	promtool="$$(hack/tool.sh promtool)"; "$$promtool" test rules config/prometheus/alerts_test.yaml

test-tekton: controlplane ## Compare 320 PipelineRuns under sharded and stock Tekton
	cd test && go test -race -v -parallel 1 -timeout 60m ./tekton -runs 320 -namespaces 50 -all-gates

test-eventing: controlplane ## Compare every object under sharded and stock Knative Eventing, with the gate on and off
	cd test && go test -v -timeout 60m -count 1 ./eventing -all-gates

test-operators: controlplane ## Compare JobSet and cert-manager's cainjector under ctrlshard with stock's, through a join, a stop and a kill
	cd test && go test -v -timeout 60m -count 1 -parallel 3 ./operators

test-deploy: controlplane ## Follow docs/tekton.md with kubectl, a controller manager and Prometheus
	cd test && go test -v -timeout 60m -count 1 ./deploy

dist: ## Build kubectl-shard's archives and its krew manifest into bin/dist, from a commit that has a tag
	"$$(hack/tool.sh goreleaser)" release --clean --skip publish

test-dist: ## Tag a clone of HEAD, run "make dist" there, and run the plugin from an archive
	cd test && go test -v -timeout 60m -count 1 ./dist

test-image: ## Build the Tekton image, push it to a registry on loopback, and run what is in it
	cd examples/tekton && go test -v -timeout 30m -count 1 .

test-old-server: controlplane ## Run against Kubernetes 1.34.3, which has no sharding
	server="$$(hack/tool.sh kube-apiserver-1.34)"; \
	cd test && go test -race -v ./e2e -run TestOldServer -old-server "$$(dirname "$$server")" && \
	go test -race -v -parallel 1 -timeout 60m ./tekton -run EndAsStock -runs 320 -namespaces 50 -old-server "$$(dirname "$$server")"

compat: ## Build an adopter against client-go v0.36 to v0.38, and generate for cert-manager
	cd test && go test -v -timeout 60m ./adopter -run 'ClientGoReleases|CertManager' -compat

mutants: controlplane ## Break the code in many ways, and see the safety tests fail
	cd test && go test -v -timeout 2h ./mutants -all

fuzz: ## Fuzz the selector parser and the table decoder
	go test ./internal/pure/hashrange -run '^$$' -fuzz FuzzParse -fuzztime 1m
	go test ./internal/pure/table -run '^$$' -fuzz FuzzDecode -fuzztime 1m
	cd test && go test ./e2e -run '^$$' -fuzz FuzzParserAgreesWithUpstream -fuzztime 1m

soak: soak-simulation soak-processes ## Run the next two; with -j2, side by side

soak-simulation: ## Simulate faults with 100,000 seeds
	GOGC=800 nice go test -timeout 2h ./internal/replica/engine -run TestRandomFaults -seeds 100000

soak-processes: controlplane ## Inject faults into real processes for 20 minutes
	cd test && go test -v -timeout 1h ./e2e -run TestSoak -soak 20m

# Go numbers a repeated sub-benchmark, which would keep benchstat from grouping the repeats.
bench: controlplane ## Measure, into bin/bench.txt; BENCH=Cost picks benchmarks, and REPEAT=3 repeats each
	mkdir -p bin
	cd test && { \
	  go test -v -timeout 4h ./bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -repeat $(REPEAT); \
	  go test -v -p 1 -timeout 2h ./e2e ./eventing -run '^$$' -bench '$(BENCH)' -benchtime 1x -count $(REPEAT); \
	} | sed -u -E 's/#[0-9]+//' | tee ../bin/bench.txt
	if grep -q '^BenchmarkCost/' bin/bench.txt; then \
	  (cd test && go run ./cmd/chart) <bin/bench.txt >bin/cost.svg && mv bin/cost.svg docs/cost.svg; \
	fi

bench-old-server: controlplane ## Run the NoGate benchmarks once against Kubernetes 1.34.3
	server="$$(hack/tool.sh kube-apiserver-1.34)"; \
	cd test && go test -v -timeout 2h ./bench -run '^$$' -bench NoGate -benchtime 1x -repeat 1 -old-server "$$(dirname "$$server")"
