/* Where the controller's decisions are kept: a log of bytes, which it gets whole at the start. */
#pragma once

#include "common/base/err.h"

struct mr_write {
    struct mr_bytes bytes; /* Valid until the write is done. */
    bool replaces_log;
    /* The room to keep, so that brokers can restart and topics be deleted on a full disk. Only
     * such essential writes may use it up. */
    size_t reserve_bytes;
    bool is_essential;
};

struct mr_store {
    /* One write at a time, and all of it or none. on_done follows on the same thread, perhaps
     * inside this call: with NULL once the write is durable, or with why it will never be. A store
     * that cannot tell which has the controller resign instead. */
    void (*write)(struct mr_store *store, const struct mr_write *write);
    void (*on_done)(void *owner, const struct mr_err *err);
    void *owner;
};
