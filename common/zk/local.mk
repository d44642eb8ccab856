# Apart from libcommon, so that clients do not link ZooKeeper.
noinst_LTLIBRARIES += %D%/libzk.la
%C%_libzk_la_SOURCES = %D%/nodes.c %D%/nodes.h %D%/zk.c %D%/zk.h %D%/servers.c %D%/servers.h \
	%D%/settings.c %D%/settings.h
%C%_libzk_la_LIBADD = -lzookeeper_st
