# Every test file links into one program, and registers its own cases.
if HAVE_CHECK
check_PROGRAMS += %D%/unit
TESTS += %D%/unit
%C%_unit_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
%C%_unit_LDADD = \
	common/libcommon.la $(CHECK_LIBS)
%C%_unit_SOURCES = %D%/unit.c %D%/unit.h \
	%D%/record_test.c \
	%D%/options_test.c
endif
