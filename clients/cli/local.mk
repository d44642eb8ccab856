# The parts that need no cluster are a library of their own, for the unit tests.
noinst_LTLIBRARIES += %D%/libtext.la
%C%_libtext_la_LIBADD = $(JANSSON_LIBS) -lresolv
%C%_libtext_la_SOURCES = \
	%D%/flags.c %D%/flags.h %D%/form_binary.c %D%/form_json.c %D%/form_text.c %D%/format.c \
	%D%/format.h %D%/forms.h %D%/input.c %D%/input.h %D%/payload.c %D%/payload.h %D%/report.c \
	%D%/report.h %D%/when.c %D%/when.h %D%/plan_file.c %D%/plan_file.h

bin_PROGRAMS += %D%/millrace
%C%_millrace_LDADD = %D%/libtext.la clients/c/libcore.la common/libcommon.la
%C%_millrace_SOURCES = \
	%D%/cli.c %D%/cli.h %D%/cluster.c %D%/cluster_check.c %D%/cluster_health.c \
	%D%/configs.c %D%/consume.c %D%/consume.h \
	%D%/consume_command.c %D%/kafka.c %D%/kafka.h %D%/kafka_configs.c %D%/kafka_consumer.c \
	%D%/kafka_producer.c %D%/kafka_topics.c %D%/main.c %D%/perf.c %D%/produce.c %D%/produce.h \
	%D%/produce_command.c %D%/span.c %D%/span.h %D%/stop.c %D%/stop.h %D%/elect.c %D%/topics.c %D%/topics.h
%C%_millrace_SOURCES += \
	%D%/groups.c %D%/groups.h %D%/holds.c %D%/kafka_groups.c %D%/kafka_groups.h \
	%D%/kafka_groups_reset.c %D%/kafka_groups_show.c %D%/places.c %D%/places.h %D%/records.c \
	%D%/reset.c %D%/reset.h %D%/reset_command.c %D%/standing.c %D%/transactions.c \
	%D%/outlet.c %D%/outlet.h %D%/transactions.h

# Not part of `make install`, because these names may belong to a real Kafka. Neither target
# touches a file that is not one of our links.
KAFKA_TOOLS = kafka-topics kafka-configs kafka-console-producer kafka-console-consumer \
	kafka-consumer-groups
KAFKA_LINKS = $(KAFKA_TOOLS) $(KAFKA_TOOLS:=.sh)

.PHONY: install-kafka-links uninstall-kafka-links
install-kafka-links: install-binPROGRAMS uninstall-kafka-links
	for name in $(KAFKA_LINKS); do ln -s millrace "$(DESTDIR)$(bindir)/$$name" || exit; done

uninstall-local: uninstall-kafka-links
uninstall-kafka-links:
	for name in $(KAFKA_LINKS); do \
		link="$(DESTDIR)$(bindir)/$$name"; \
		if test "$$(readlink "$$link")" = millrace; then rm "$$link"; fi; \
	done
