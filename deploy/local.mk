# Manual pages, from the programs' own --help.
nodist_man1_MANS = %D%/manual/millrace.1
nodist_man8_MANS = %D%/manual/millrace-broker.8 %D%/manual/millrace-controller.8
CLEANFILES += $(nodist_man1_MANS) $(nodist_man8_MANS)

%D%/manual/millrace.1: clients/cli/millrace
%D%/manual/millrace-broker.8: broker/millrace-broker
%D%/manual/millrace-controller.8: controller/millrace-controller
$(nodist_man1_MANS) $(nodist_man8_MANS): %D%/manual/write-page %D%/manual/page.awk
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(srcdir)/%D%/manual/write-page \
		$(filter %/$(basename $(@F)),$^) $(subst .,,$(suffix $@)) '$(docdir)' >$@.tmp && mv $@.tmp $@

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = %D%/manual/millrace
SERVERS = millrace-broker millrace-controller

# systemd looks under lib, whatever libdir is.
unitdir = $(prefix)/lib/systemd/system
nodist_unit_DATA = %D%/systemd/millrace-broker.service %D%/systemd/millrace-controller.service
CLEANFILES += $(nodist_unit_DATA)
sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = %D%/systemd/millrace.conf

%D%/systemd/%.service: %D%/systemd/%.service.in %D%/systemd/server.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		sed -e 's|@bindir[@]|$(bindir)|g' -e 's|@sysconfdir[@]|$(sysconfdir)|g' \
		$(filter %.in,$^) >$@

samplesdir = $(docdir)/config
dist_samples_DATA = %D%/config/broker.properties %D%/config/controller.properties
CONFIG_DIR = $(DESTDIR)$(sysconfdir)/millrace

# Neither hook touches a configuration that has been edited.
install-data-hook:
	for name in $(SERVERS); do ln -sf millrace "$(DESTDIR)$(completiondir)/$$name" || exit; done
	$(MKDIR_P) "$(CONFIG_DIR)"
	for name in $(notdir $(dist_samples_DATA)); do \
		test -e "$(CONFIG_DIR)/$$name" || \
			$(INSTALL_DATA) "$(srcdir)/%D%/config/$$name" "$(CONFIG_DIR)" || exit; \
	done

uninstall-hook:
	for name in $(SERVERS); do rm -f "$(DESTDIR)$(completiondir)/$$name"; done
	for name in $(notdir $(dist_samples_DATA)); do \
		if cmp -s "$(srcdir)/%D%/config/$$name" "$(CONFIG_DIR)/$$name"; then \
			rm "$(CONFIG_DIR)/$$name"; \
		fi; \
	done

EXTRA_DIST += .dockerignore %D%/ansible %D%/debian %D%/docker %D%/setup.sh \
	%D%/manual/write-page %D%/manual/page.awk \
	%D%/systemd/millrace-broker.service.in %D%/systemd/millrace-controller.service.in \
	%D%/systemd/server.in
