common_libcommon_la_SOURCES += \
	%D%/admin_layouts.c %D%/data_layouts.c %D%/decode.c %D%/encode.c %D%/kafka.c %D%/kafka.h \
	%D%/group_layouts.c %D%/layout.h %D%/txn_layouts.c
common_libcommon_la_SOURCES += %D%/acl_layouts.c %D%/inventory_layouts.c
