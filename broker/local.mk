bin_PROGRAMS += %D%/millrace-broker
%C%_millrace_broker_SOURCES = %D%/main.c
%C%_millrace_broker_LDADD = %D%/libbroker.la %D%/cluster/liblink.la controller/libcontroller.la \
	common/zk/libzk.la common/libcommon.la $(SYSTEMD_LIBS)

noinst_LTLIBRARIES += %D%/libbroker.la
%C%_libbroker_la_LIBADD = $(PCRE_LIBS)
%C%_libbroker_la_SOURCES = \
	%D%/api/acls.c %D%/api/addresses.c %D%/api/alter_configs.c %D%/api/announcer.c \
	%D%/api/announcer.h %D%/api/api.c %D%/api/api.h %D%/api/config_resources.c \
	%D%/api/coordinators.c %D%/api/coordinators.h %D%/api/delete_records.c \
	%D%/api/describe_cluster.c %D%/api/describe_configs.c %D%/api/elect_leaders.c \
	%D%/api/epoch_ends.c %D%/api/fetch.c %D%/api/fetch_session.c %D%/api/fetch_session.h \
	%D%/api/find_coordinator.c %D%/api/groups.c %D%/api/init_producer_id.c \
	%D%/api/list_offsets.c %D%/api/log_dirs.c %D%/api/metadata.c %D%/api/offsets.c \
	%D%/api/plain_records.c %D%/api/plain_records.h %D%/api/produce.c %D%/api/produce.h \
	%D%/api/produce_txn.c %D%/api/record_errors.c %D%/api/replicate.c \
	%D%/api/topic_partitions.c %D%/api/topics.c %D%/api/transactions.c %D%/api/txn_admin.c \
	%D%/api/txn_calls.c %D%/api/txn_calls.h %D%/api/txn_offsets.c %D%/api/versions.c \
	%D%/api/visit.c %D%/api/visit.h %D%/api/wait.c %D%/api/wait.h %D%/broker.c %D%/broker.h \
	%D%/config.c %D%/config.h %D%/entrance.c %D%/entrance.h %D%/group/admin.c \
	%D%/group/assignor.c %D%/group/assignor.h %D%/group/classic.c %D%/group/classic.h \
	%D%/group/commits.c %D%/group/consumers.c %D%/group/consumers.h %D%/group/group.c \
	%D%/group/group.h %D%/group/groups.c %D%/group/groups.h %D%/group/heartbeat.c \
	%D%/group/holdings.c %D%/group/holdings.h %D%/group/join.c %D%/group/keys.c \
	%D%/group/keys.h %D%/group/membership.c %D%/group/offsets.c %D%/group/offsets.h \
	%D%/group/records.c %D%/group/starts.c %D%/group/starts.h %D%/group/subscription.c \
	%D%/group/subscription.h %D%/log/aborts.c %D%/log/aborts.h %D%/log/checkpoint_file.c \
	%D%/log/checkpoint_file.h %D%/log/checkpointer.c %D%/log/checkpointer.h \
	%D%/log/compaction.c %D%/log/compaction.h %D%/log/compactor.c %D%/log/compactor.h \
	%D%/log/cut.c %D%/log/cut.h %D%/log/disk.c %D%/log/disk.h %D%/log/disk_state.h \
	%D%/log/epochs.c %D%/log/epochs.h %D%/log/identity.c %D%/log/identity.h %D%/log/journal.c \
	%D%/log/journal.h %D%/log/key_map.c %D%/log/key_map.h %D%/log/log.c %D%/log/log.h \
	%D%/log/open_files.c %D%/log/open_files.h %D%/log/producers.c %D%/log/producers.h \
	%D%/log/reader.c %D%/log/reader.h %D%/log/recovery.c %D%/log/recovery.h \
	%D%/log/retention.c %D%/log/retention.h %D%/log/roster.c %D%/log/roster.h \
	%D%/log/segment.c %D%/log/segment.h %D%/log/segment_reader.c %D%/log/segment_reader.h \
	%D%/log/sieve.c %D%/log/sieve.h %D%/log/space.c %D%/log/space.h %D%/log/spans.c \
	%D%/log/spans.h %D%/log/syncer.c %D%/log/syncer.h %D%/log/transactions.c \
	%D%/log/transactions.h %D%/replica/cleaner.c %D%/replica/cleaner.h %D%/replica/exchange.c \
	%D%/replica/fetcher.c %D%/replica/fetcher.h %D%/replica/inbox.c %D%/replica/inbox.h \
	%D%/replica/partition.c %D%/replica/partition.h %D%/replica/partition_inside.h \
	%D%/replica/replica.c %D%/replica/replica.h %D%/replica/report.c %D%/replica/report.h \
	%D%/replica/view.c %D%/replica/view.h %D%/reporter.c %D%/reporter.h %D%/state/load.c \
	%D%/state/mesh.c %D%/state/mesh.h %D%/state/shard.c %D%/state/shard.h %D%/state/state.c \
	%D%/state/state.h %D%/txn/admit.c %D%/txn/calls.c %D%/txn/gate.c %D%/txn/gate.h \
	%D%/txn/jobs.c %D%/txn/machine.c %D%/txn/machine.h %D%/txn/mark.c %D%/txn/run.c \
	%D%/txn/run.h %D%/txn/table.c %D%/txn/table.h %D%/txn/txn.h
