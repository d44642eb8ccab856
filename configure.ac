AC_PREREQ([2.69])
AC_INIT([Millrace], [0.1.0], [], [millrace])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_SYS_LARGEFILE
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

dnl MR_PACKAGE(VARIABLE, pkg-config name, Debian package)
AC_DEFUN([MR_PACKAGE], [PKG_CHECK_MODULES([$1], [$2], [], [missing="$missing $3"])])
dnl MR_LIBRARY(library, function, Debian package), for those that ship no .pc file
AC_DEFUN([MR_LIBRARY], [AC_CHECK_LIB([$1], [$2], [:], [missing="$missing $3"])])

missing=
AC_CHECK_PROG([HAVE_MAKE], [make], [yes])
AS_IF([test -z "$HAVE_MAKE$MAKE"], [missing="$missing make"])
AS_IF([test -z "$PKG_CONFIG"], [missing="$missing pkg-config"])
MR_PACKAGE([EVENT], [libevent_core >= 2.1], [libevent-dev])
MR_PACKAGE([PROTOBUF], [libprotobuf-c >= 1.3], [libprotobuf-c-dev])
MR_PACKAGE([ZLIB], [zlib], [zlib1g-dev])
MR_PACKAGE([ISAL], [libisal], [libisal-dev])
MR_PACKAGE([LZ4], [liblz4], [liblz4-dev])
MR_PACKAGE([ZSTD], [libzstd >= 1.4], [libzstd-dev])
MR_PACKAGE([JANSSON], [jansson], [libjansson-dev])
MR_PACKAGE([PCRE], [libpcre2-8], [libpcre2-dev])
MR_PACKAGE([UUID], [uuid], [uuid-dev])
MR_PACKAGE([SYSTEMD], [libsystemd], [libsystemd-dev])
MR_LIBRARY([snappy], [snappy_compress], [libsnappy-dev])
MR_LIBRARY([zookeeper_st], [zookeeper_interest], [libzookeeper-st-dev])
AC_CHECK_HEADER([uthash.h], [], [missing="$missing uthash-dev"])
AC_CHECK_PROG([PROTOC_C], [protoc-c], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [missing="$missing protobuf-c-compiler"])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([install these packages (Debian's names):$missing])])

PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test $have_check = yes])

WARN_CFLAGS="-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes"
WARN_CFLAGS="$WARN_CFLAGS -Wmissing-prototypes -Wvla -Wundef"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
      [CFLAGS="$CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"])

AC_CONFIG_FILES([Makefile clients/c/millrace.pc])
AC_OUTPUT
