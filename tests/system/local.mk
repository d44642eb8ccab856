noinst_PROGRAMS += %D%/print_layouts
%C%_print_layouts_LDADD = common/libcommon.la
