common_libcommon_la_SOURCES += %D%/channel.c %D%/channel.h %D%/server.c %D%/server.h
