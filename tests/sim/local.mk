check_PROGRAMS += %D%/sim
%C%_sim_SOURCES = %D%/broker.c %D%/cleaner.c %D%/clients.c %D%/controller.c \
	%D%/disk.c %D%/events.c \
	%D%/faults.c %D%/link.c %D%/main.c %D%/network.c %D%/operator.c %D%/oracle.c %D%/paths.h \
	%D%/replication.c %D%/run.c %D%/sim.h %D%/zookeeper.c
%C%_sim_LDADD = broker/libbroker.la controller/libcontroller.la common/libcommon.la
EXTRA_DIST += %D%/mutants.py

# For mutants.py. The patched copy is linked before the libraries, so it stands in for its original.
%.mutant: %.mutant.c
	$(COMPILE) -O0 -g0 -w -c -o $@.o $<
	$(LINK) $@.o $(%C%_sim_OBJECTS) $(%C%_sim_LDADD) $(LIBS)
