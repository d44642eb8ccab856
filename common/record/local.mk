common_libcommon_la_SOURCES += \
	%D%/abort_filter.c %D%/abort_filter.h \
	%D%/batch.h %D%/builder.c %D%/builder.h %D%/check.c %D%/check.h %D%/compress.c \
	%D%/compress.h %D%/marker.c %D%/marker.h %D%/records.c %D%/records.h
