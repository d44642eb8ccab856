common_libcommon_la_SOURCES += \
	%D%/address.c %D%/address.h %D%/conn.c %D%/conn.h %D%/dial.c %D%/dial.h %D%/endpoint.c \
	%D%/endpoint.h %D%/interfaces.c %D%/interfaces.h %D%/listener.c \
	%D%/listener.h %D%/loop.c %D%/loop.h %D%/out.c %D%/out.h
