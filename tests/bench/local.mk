noinst_PROGRAMS += %D%/load
%C%_load_SOURCES = %D%/load.c %D%/load.h %D%/link.c %D%/link.h %D%/produce.c %D%/fetch.c
%C%_load_LDADD = common/libcommon.la
