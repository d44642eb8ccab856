# Every test file links into one program, and registers its own cases.
if HAVE_CHECK
check_PROGRAMS += %D%/unit
TESTS += %D%/unit
%C%_unit_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
%C%_unit_LDADD = \
	broker/libbroker.la \
	clients/cli/libtext.la \
	clients/c/libcore.la \
	broker/cluster/liblink.la controller/libcontroller.la common/zk/libzk.la \
	common/libcommon.la $(CHECK_LIBS)
%C%_unit_SOURCES = %D%/unit.c %D%/unit.h \
	%D%/cli_args_test.c %D%/cli_forms_test.c %D%/cli_plan_test.c \
	%D%/abort_filter_test.c %D%/client_test.c %D%/cluster_view_test.c \
	%D%/log_test.c %D%/wire_test.c \
	%D%/assignor_test.c %D%/outbox_test.c \
	%D%/compaction_test.c \
	%D%/record_test.c %D%/replica_test.c \
	%D%/leaders_test.c %D%/placement_test.c \
	%D%/admin_test.c %D%/controller_test.c %D%/world.c %D%/world.h \
	%D%/file_store_test.c %D%/link_test.c %D%/program_test.c %D%/resources_test.c \
	%D%/options_test.c %D%/txn_log_test.c %D%/txn_machine_test.c
endif

# For the system test that compares it with Java.
noinst_PROGRAMS += %D%/print_properties
%C%_print_properties_LDADD = common/libcommon.la
