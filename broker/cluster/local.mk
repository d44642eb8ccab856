noinst_LTLIBRARIES += %D%/liblink.la
%C%_liblink_la_SOURCES = %D%/link.c %D%/link.h %D%/registry.c %D%/registry.h \
	%D%/copier.c %D%/copier.h %D%/numbering.c %D%/numbering.h
