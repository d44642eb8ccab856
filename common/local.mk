# What the servers and libmillrace share.
noinst_LTLIBRARIES += %D%/libcommon.la
%C%_libcommon_la_SOURCES =
%C%_libcommon_la_LIBADD = $(EVENT_LIBS) $(PROTOBUF_LIBS) $(ZLIB_LIBS) $(ISAL_LIBS) $(LZ4_LIBS) \
	$(ZSTD_LIBS) $(UUID_LIBS) -lsnappy

include %D%/base/local.mk
include %D%/record/local.mk
include %D%/net/local.mk
include %D%/proto/local.mk
include %D%/kafka/local.mk
include %D%/rpc/local.mk
include %D%/metadata/local.mk
include %D%/program/local.mk
include %D%/zk/local.mk
