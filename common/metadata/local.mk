common_libcommon_la_SOURCES += %D%/apply.c %D%/change.c %D%/change.h %D%/copy.c %D%/copy.h %D%/group_config.c %D%/group_config.h \
	%D%/internal.h %D%/id_index.c \
	%D%/id_index.h %D%/image.c %D%/image.h %D%/topic_config.c %D%/topic_config.h
