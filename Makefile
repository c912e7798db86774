# Everything that is built or installed goes in bin/.
GOLANGCI_LINT_VERSION := 2.12.2
# To test another: make drivers JDBC_VERSION=19.0.0
JDBC_VERSION ?= 18.3.0
SEAWEEDFS_VERSION := 4.18
POSTGRES_VERSION := 18.6
TRINO_VERSION := 434

LINT := bin/lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
VENV := bin/venv/installed
PYTHON := bin/venv/bin/python
JDBC := bin/jars/flight-sql-jdbc-driver-$(JDBC_VERSION).jar
WEED := bin/conda/bin/weed
POSTGRES := bin/postgres/bin/postgres
TRINO := bin/trino/bin/trino-server
HIVE := bin/hive/installed
INSTALL := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix

.PHONY: build test check check-all heavy tools lint drivers corpus bench proto

build:
	go build -o bin/roost ./cmd/roost

# Needs only Go and a C compiler. The integration tests build the binary
# themselves, which the test cache cannot see.
test:
	go test -count=1 -timeout 20m -parallel 3 ./...

# Also needs Python 3.10+, a JDK 17+, Maven and micromamba.
check: lint test drivers

check-all: check heavy

# Each of these servers is a JVM of 1 GB or more.
heavy: $(TRINO) $(HIVE) $(WEED)
	go test -count=1 -timeout 30m -p 1 -tags heavy -run TestHeavy ./...

tools: $(LINT) $(VENV) $(JDBC) $(WEED) $(POSTGRES)

lint: $(LINT) $(VENV)
	$(LINT) run
	cd integration/arrow15 && ../../$(LINT) run
	$(PYTHON) -m ruff check --no-cache
	$(PYTHON) -m ruff format --no-cache --check
	$(PYTHON) -m mypy --cache-dir=bin/mypy

drivers: $(VENV) $(JDBC) $(WEED) $(POSTGRES)
	go test -count=1 -tags drivers -parallel 4 -run 'TestDrivers|TestServers' ./integration ./federation/postgres

corpus: $(VENV)
	@test -d "$(ROOST_CORPUS)" || { echo "set ROOST_CORPUS to the folder of outside test data"; exit 1; }
	ROOST_CORPUS="$$(cd "$(ROOST_CORPUS)" && pwd)" go test -count=1 -tags drivers,corpus -run Corpus ./integration

# For example: make bench ARGS="-only warm -scale 1"
bench: build $(VENV) $(JDBC) $(WEED) $(POSTGRES) $(TRINO) $(HIVE)
	go run -tags duckdb_arrow ./bench $(ARGS)

# Needs protoc. The generated files are committed.
proto:
	GOBIN="$(CURDIR)/bin" go install google.golang.org/protobuf/cmd/protoc-gen-go
	GOBIN="$(CURDIR)/bin" go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
	cd internal/clusterpb && PATH="$(CURDIR)/bin:$$PATH" \
		protoc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. cluster.proto

$(LINT):
	$(INSTALL) "$(CURDIR)/bin/lint-$(GOLANGCI_LINT_VERSION)" golangci-lint=$(GOLANGCI_LINT_VERSION)

$(VENV): integration/requirements.txt
	python3 -m venv bin/venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

# The tests use every driver in the folder, so the others go. Maven keeps its own copy of each.
$(JDBC):
	mvn --quiet --batch-mode dependency:copy -DoutputDirectory=bin/jars \
		-Dartifact=org.apache.arrow:flight-sql-jdbc-driver:$(JDBC_VERSION)
	find bin/jars/ -name 'flight-sql-jdbc-driver-*.jar' ! -name $(@F) -delete

$(WEED):
	$(INSTALL) "$(CURDIR)/bin/conda" seaweedfs=$(SEAWEEDFS_VERSION)

$(POSTGRES):
	$(INSTALL) "$(CURDIR)/bin/postgres" postgresql=$(POSTGRES_VERSION)

$(TRINO):
	$(INSTALL) "$(CURDIR)/bin/trino" trino-server=$(TRINO_VERSION)

$(HIVE): internal/localhive/pom.xml
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$(CURDIR)/bin/hive"
	touch $@
