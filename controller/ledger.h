/* The numbered changes, from drafted to stored to in use by every broker.
 *
 *     ... entries that some broker lacks ... | ... being written ... | ... waiting ... |
 *                                         stored                  writing           latest
 *
 * Decisions build on latest, so all that are made during one write share the next. Only stored is
 * ever announced. */
#pragma once

#include <sys/queue.h>

#include "common/metadata/change.h"
#include "controller/store.h"

struct mr_ledger {
    const struct mr_image *stored, *writing, *latest; /* writing is NULL between writes. */
    TAILQ_HEAD(, mr_ledger_entry) entries;
    struct mr_buf write_bytes;
    /* What the store holds after its snapshot, and the size of that. */
    size_t log_bytes, snapshot_bytes;
    int64_t snapshot_version;
};

/* Needs closing only on success. */
MR_MUST_USE int mr_ledger_open(struct mr_ledger *ledger, struct mr_bytes log, struct mr_err *err);
void mr_ledger_close(struct mr_ledger *ledger);

void mr_ledger_add(struct mr_ledger *ledger, Mr__Change *change); /* Ignores an empty one. */
/* Starts a write, if one is due and none is under way. */
bool mr_ledger_next_write(struct mr_ledger *ledger, struct mr_write *write);
/* After a failure, latest is stored again. */
void mr_ledger_end_write(struct mr_ledger *ledger, bool succeeded);

/* Appends the changes that lead from a version to stored, or a snapshot if they are gone. */
void mr_ledger_read(const struct mr_ledger *ledger, int64_t version, struct mr_buf *out);
void mr_ledger_forget(struct mr_ledger *ledger, int64_t up_to_version);
