# Tests and the CLI link the core; users link libmillrace, which exports only MR_API names.
noinst_LTLIBRARIES += %D%/libcore.la
%C%_libcore_la_SOURCES = \
	%D%/admin.c %D%/admin.h %D%/ask.c %D%/ask.h %D%/assignment.c %D%/client.c %D%/client.h \
	%D%/cluster.c %D%/cluster.h %D%/configs.c \
	%D%/consumer.c %D%/consumer.h %D%/delivery.c %D%/fetcher.c %D%/link.c \
	%D%/link.h %D%/murmur2.h %D%/options.c %D%/options.h %D%/outbox.c %D%/outbox.h \
	%D%/status.c %D%/elect.c %D%/refresh.c %D%/refresh.h \
	%D%/producer.c %D%/producer.h %D%/shipment.c
%C%_libcore_la_SOURCES += \
	%D%/admin_groups.c %D%/admin_offsets.c %D%/admin_records.c %D%/admin_times.c \
	%D%/admin_transactions.c %D%/gather.c %D%/gather.h %D%/survey.c %D%/survey.h \
	%D%/chore.c %D%/claims.c %D%/commits.c %D%/feed.c %D%/heartbeat.c \
	%D%/seat.c %D%/seat.h %D%/transaction.c

lib_LTLIBRARIES += %D%/libmillrace.la
%C%_libmillrace_la_SOURCES =
%C%_libmillrace_la_LIBADD = %D%/libcore.la common/libcommon.la
%C%_libmillrace_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 -no-undefined
include_HEADERS += %D%/millrace.h
pkgconfig_DATA = %D%/millrace.pc
