ACLOCAL_AMFLAGS = -I m4
AM_DISTCHECK_CONFIGURE_FLAGS = --enable-werror

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir) -I$(top_builddir) \
	-I$(top_srcdir)/common/base -I$(top_srcdir)/clients/c \
	$(EVENT_CFLAGS) $(PROTOBUF_CFLAGS) $(ZLIB_CFLAGS) $(ISAL_CFLAGS) $(LZ4_CFLAGS) \
	$(ZSTD_CFLAGS) $(JANSSON_CFLAGS) $(UUID_CFLAGS)
BASE_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden -fstack-protector-strong
AM_CFLAGS = $(BASE_CFLAGS) $(WARN_CFLAGS)
AM_LDFLAGS = -pthread

# Each fragment appends to these.
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
include_HEADERS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md

include common/local.mk
include controller/local.mk
include broker/cluster/local.mk
include broker/local.mk
include clients/c/local.mk
include clients/cli/local.mk
include clients/examples/local.mk
include tests/unit/local.mk
include tests/sim/local.mk
include tests/system/local.mk
include tests/bench/local.mk
include docs/local.mk
include deploy/local.mk
