# CONTRIBUTING.md describes each target.

SERVERS := mysql-5.7 mysql-8.4 mysql-9.6 mariadb postgres-15 postgres-18
TAGS    := torture,cluster
MODULES := . tests example bench
WITHDB  := go run ./tests/testkit/withdb -installer scripts/install
ON_CLUSTER := go test -tags cluster -race -count=1 -v -timeout 1h
TORTURE := go test -tags torture -race -count=1 -v -timeout 2h ./tests/torture

.PHONY: test demo test-matrix test-oldest torture test-cluster test-failover test-vitess bench-vitess lint bench

test:
	go test -run WholeRange ./internal/format
	$(WITHDB) go test -race -count=1 -timeout 20m $(ARGS) ./... ./tests/... ./example/...

demo:
	@$(WITHDB) -durable go run ./example

test-matrix: $(SERVERS:%=test-on-%)

test-oldest:
	scripts/check-oldest

test-on-postgres-%:
	server=$$(scripts/install postgres-$*) && "$$server" --version && bouncer=$$(scripts/install pgbouncer) && \
	SEQPLUGIN_DSN= SEQPLUGIN_IMAGE= SEQPLUGIN_POSTGRES="$$server" SEQPLUGIN_PGBOUNCER="$$bouncer" $(MAKE) --no-print-directory test

test-on-%:
	server=$$(scripts/install $*) && "$$server" --version && \
	SEQPLUGIN_DSN= SEQPLUGIN_IMAGE= SEQPLUGIN_POSTGRES= SEQPLUGIN_MYSQLD="$$server" $(MAKE) --no-print-directory test

# The run kills its server, so it needs a binary and never uses SEQPLUGIN_DSN.
torture:
	server=$${SEQPLUGIN_MYSQLD:-$$(command -v mariadbd || command -v mysqld || scripts/install)} && \
	SEQPLUGIN_MYSQLD="$$server" $(TORTURE) -run "Torture|KilledOwner" $(ARGS)

torture-on-postgres-%:
	server=$$(scripts/install postgres-$*) && SEQPLUGIN_POSTGRES="$$server" $(TORTURE) -run Torture $(ARGS)

torture-on-%:
	server=$$(scripts/install $*) && SEQPLUGIN_POSTGRES= SEQPLUGIN_MYSQLD="$$server" $(TORTURE) -run Torture $(ARGS)

test-cluster:
	server=$$(scripts/install galera) && mysql=$$(scripts/install mysql-8.4) && \
	$(ON_CLUSTER) ./tests/cluster -mysqld "$$mysql" -mariadbd "$$server" \
		-galera "$${server%/bin/*}/root/usr/lib/galera/libgalera_smm.so" $(ARGS)

test-failover:
	mysql=$$(scripts/install mysql-8.4) && postgres=$$(scripts/install postgres-18) && \
	SEQPLUGIN_MYSQLD="$$mysql" SEQPLUGIN_POSTGRES="$$postgres" $(ON_CLUSTER) ./tests/failover $(ARGS)

test-vitess:
	mysql=$$(scripts/install mysql-8.4) && vtcombo=$$(scripts/install vitess) && \
	SEQPLUGIN_MYSQLD="$$mysql" SEQPLUGIN_VTCOMBO="$$vtcombo" $(ON_CLUSTER) ./tests/vitess $(ARGS)

bench-vitess:
	$(MAKE) --no-print-directory test-vitess ON_CLUSTER='go test -tags cluster' ARGS='-run NONE -bench . -benchtime 8s -count 5'

# The linter's cache holds absolute paths, so a shared one replays the findings of other checkouts.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint
lint:
	linter=$$(scripts/install golangci-lint) && for module in $(MODULES); do \
		(cd $$module && "$$linter" run --allow-parallel-runners --build-tags $(TAGS) ./... && \
		go vet -tags $(TAGS) ./... && go mod tidy -diff) || exit; \
	done
	go list -m all >/dev/null && git diff --exit-code go.work.sum # or `go doc` would complete it in every clone
	scripts/check-api
	scripts/check-inlining

bench:
	bench/run.sh $(ARGS)
