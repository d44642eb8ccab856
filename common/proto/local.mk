protodir = $(pkgdatadir)
dist_proto_DATA = %D%/admin.proto %D%/control.proto %D%/data.proto %D%/group.proto \
	%D%/millrace.proto %D%/txn.proto
dist_proto_DATA += %D%/acl.proto %D%/inventory.proto %D%/stored_groups.proto
PROTO_C = $(dist_proto_DATA:.proto=.pb-c.c)
PROTO_H = $(dist_proto_DATA:.proto=.pb-c.h)
BUILT_SOURCES += $(PROTO_C) $(PROTO_H)
CLEANFILES += $(PROTO_C) $(PROTO_H)

%D%/%.pb-c.c %D%/%.pb-c.h: %D%/%.proto
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(PROTOC_C) -I$(<D) --c_out=$(@D) $<

# Generated code is built without our warnings.
noinst_LTLIBRARIES += %D%/libgenerated.la
nodist_%C%_libgenerated_la_SOURCES = %D%/admin.pb-c.c %D%/control.pb-c.c %D%/data.pb-c.c \
	%D%/group.pb-c.c %D%/millrace.pb-c.c %D%/txn.pb-c.c
nodist_%C%_libgenerated_la_SOURCES += %D%/acl.pb-c.c %D%/inventory.pb-c.c \
	%D%/stored_groups.pb-c.c
%C%_libgenerated_la_CFLAGS = $(BASE_CFLAGS)

common_libcommon_la_LIBADD += %D%/libgenerated.la
common_libcommon_la_SOURCES += %D%/message.c %D%/message.h %D%/native.c %D%/native.h
