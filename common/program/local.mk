common_libcommon_la_SOURCES += \
	%D%/environment.c %D%/environment.h %D%/kafka_keys.c %D%/kafka_keys.h %D%/listeners.c \
	%D%/listeners.h %D%/program.c %D%/program.h %D%/setup.c %D%/setup.h
