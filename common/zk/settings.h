/* How a broker or a controller reaches ZooKeeper. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/err.h"

struct mr_zk_settings {
    const char *address; /* HOST:PORT[,...][/chroot] */
    int64_t session_timeout_ms, connect_timeout_ms;
    const char *credential, *credential_file; /* Either may be NULL. */
};

/* Fills out with USER:PASSWORD, or leaves it empty if there is none. No error quotes it. */
MR_MUST_USE int mr_zk_credential_read(const struct mr_zk_settings *settings, struct mr_buf *out,
                                      struct mr_err *err);
