# The parts that need no cluster are a library of their own, for the unit tests.
noinst_LTLIBRARIES += %D%/libtext.la
%C%_libtext_la_LIBADD = $(JANSSON_LIBS) -lresolv
%C%_libtext_la_SOURCES = \
	%D%/flags.c %D%/flags.h %D%/form_binary.c %D%/form_json.c %D%/form_text.c %D%/format.c \
	%D%/format.h %D%/forms.h %D%/input.c %D%/input.h %D%/payload.c %D%/payload.h %D%/report.c \
	%D%/report.h %D%/when.c %D%/when.h
