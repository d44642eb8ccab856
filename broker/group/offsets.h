/* A group's committed offsets, and those that wait for a transaction to end. */
#pragma once

#include "broker/group/keys.h"
#include "broker/state/state.h"

struct mr_group;
struct mr_catalog;

struct mr_commit {
    struct mr_id topic_id; /* An offset means nothing in a later topic of the same name. */
    int64_t offset, missed, at_ms;
    int32_t leader_epoch;
    uint32_t metadata_len;
    char *metadata;
};

struct mr_offset {
    int32_t index;
    bool is_set;
    struct mr_commit commit;
    struct mr_pending_commit *pending; /* The newest first. */
};

/* Sorted by topic, and then by index. */
struct mr_offsets {
    struct mr_topic_offsets {
        char *name;
        struct mr_offset *items;
        size_t count;
    } * topics;
    size_t count;
};

struct mr_offset *mr_offsets_find(const struct mr_offsets *offsets, const char *topic,
                                  int32_t index); /* Or NULL. */
void mr_offsets_free(struct mr_offsets *offsets);

struct mr_bytes mr_commit_write(const struct mr_commit *commit, struct mr_buf *room);
/* For a record with that key. Its batch is NULL if it is yet to be written. */
bool mr_offsets_apply(struct mr_group *group, const struct mr_key *key,
                      const struct mr_state_record *record);
/* Writes and applies a commit, or with NULL a tombstone. */
void mr_offsets_store(struct mr_group *group, const char *topic, int32_t index,
                      const struct mr_commit *commit);
/* Writes tombstones. With no test, for all. */
void mr_offsets_erase_if(struct mr_group *group,
                         bool (*test)(const struct mr_group *group, const char *topic,
                                      const struct mr_offset *offset, const void *context),
                         const void *context);

void mr_offsets_end_transaction(struct mr_catalog *catalog, int64_t producer_id, bool commits);
void mr_offsets_forget_transactions(struct mr_catalog *catalog);
