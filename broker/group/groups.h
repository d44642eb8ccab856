/* The group coordinator: members and committed offsets, kept in __consumer_offsets. Each request is
 * the run function of a job, whose key is the group's id and whose messages are the request's own
 * unless a comment names others. */
#pragma once

#include "broker/state/state.h"
#include "common/metadata/group_config.h"
#include "common/proto/message.h"

struct mr_groups_config {
    int64_t min_session_ms, max_session_ms, max_classic_members, initial_delay_ms;
    int64_t max_members; /* These two where the coordinator assigns. */
    struct mr_group_config each;
    int64_t max_metadata_bytes, retention_minutes, retention_check_ms;
};

struct mr_groups {
    const struct mr_groups_config *config;
    struct mr_state *state;
    struct mr_log_start *starts;
    uint64_t topics_digest; /* Changes when a topic is made, grown or deleted. */
};

/* Fills in the kind and the owner of where. */
struct mr_groups *mr_groups_new(const struct mr_groups_config *config,
                                struct mr_state_config where);
void mr_groups_update(struct mr_groups *groups, struct mr_view *view); /* As mr_state_update. */
void mr_groups_free(struct mr_groups *groups);

int mr_group_join(struct mr_job *job, void *data);
int mr_group_sync(struct mr_job *job, void *data);
int mr_group_classic_heartbeat(struct mr_job *job, void *data);
int mr_group_leave(struct mr_job *job, void *data);
int mr_group_heartbeat(struct mr_job *job, void *data);

int mr_group_describe_classic(struct mr_job *job, void *data); /* Out is a ClassicGroup. */
int mr_group_describe(struct mr_job *job, void *data);         /* Out is a ConsumerGroup. */
int mr_group_list(struct mr_job *job, void *data);             /* Adds one shard's to out. */
int mr_group_delete(struct mr_job *job, void *data);

/* For these, out's topics must already mirror those asked about. */

struct mr_committer {
    int64_t producer_id;
    int16_t producer_epoch;
};
/* With a committer, the offsets wait for the marker that ends its transaction. */
int mr_group_commit(struct mr_job *job, void *data, const Mr__OffsetCommitRequest *in,
                    Mr__OffsetCommitResponse *out, const struct mr_committer *committer);
int mr_group_delete_offsets(struct mr_job *job, void *data);
int mr_group_fetch_offsets(struct mr_job *job, void *data, const Mr__OffsetFetchGroup *in,
                           bool require_stable, Mr__GroupOffsets *out);
