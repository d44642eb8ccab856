common_libcommon_la_SOURCES += %D%/kafka_keys.c %D%/kafka_keys.h %D%/program.c %D%/program.h
