noinst_LTLIBRARIES += %D%/libcontroller.la
%C%_libcontroller_la_SOURCES = %D%/core.c %D%/core.h %D%/embedded.c %D%/embedded.h \
	%D%/file_store.c %D%/file_store.h %D%/ledger.c %D%/ledger.h %D%/membership.c \
	%D%/placement.c %D%/plan.c %D%/plan.h %D%/service.c %D%/service.h %D%/settings.c \
	%D%/store.h %D%/topics.c %D%/config.c %D%/config.h \
	%D%/ballots.c %D%/ballots.h %D%/draft.c %D%/draft.h %D%/leaders.c %D%/rules.c %D%/rules.h

bin_PROGRAMS += %D%/millrace-controller
%C%_millrace_controller_SOURCES = %D%/election.c %D%/election.h %D%/main.c %D%/zk_log.c \
	%D%/zk_log.h %D%/rebuild.c %D%/rebuild.h
%C%_millrace_controller_LDADD = %D%/libcontroller.la common/zk/libzk.la common/libcommon.la \
	$(SYSTEMD_LIBS)
