dist_doc_DATA = %D%/architecture.md %D%/cli.md %D%/cluster.md %D%/configuration.md \
	%D%/deploy.md %D%/development.md %D%/failures.md %D%/groups.md %D%/library.md %D%/operations.md %D%/performance.md \
	%D%/protocol.md %D%/replication.md %D%/retention.md %D%/transactions.md %D%/zookeeper.md
dist_doc_DATA += %D%/kafka-compatibility.md

noinst_PROGRAMS += %D%/print_settings
%C%_print_settings_LDADD = broker/libbroker.la controller/libcontroller.la clients/c/libcore.la \
	common/libcommon.la

.PHONY: docs check-docs
docs: %D%/print_settings
	%D%/print_settings >$(srcdir)/%D%/configuration.md

check-local: check-docs
check-docs: %D%/print_settings
	@%D%/print_settings | cmp -s - $(srcdir)/%D%/configuration.md || \
		{ echo 'docs/configuration.md is stale: run "make docs"'; exit 1; }
