include_HEADERS += %D%/millrace-types.h
common_libcommon_la_SOURCES += \
	%D%/arena.c %D%/arena.h %D%/base.c %D%/base.h %D%/bytes.c %D%/bytes.h %D%/clock.h \
	%D%/err.c %D%/err.h %D%/file.c %D%/file.h %D%/id.c %D%/id.h %D%/options.c %D%/options.h \
	%D%/resources.c %D%/resources.h \
	%D%/properties.c %D%/properties.h %D%/say.c %D%/say.h %D%/thread.c %D%/thread.h
