/* Committing, fetching and deleting offsets, and who may. */
#include "broker/group/classic.h"
#include "broker/group/holdings.h"
#include "broker/group/starts.h"
#include "common/base/clock.h"
#include "common/record/builder.h"

enum { FIRST_VERSION_WITH_EPOCHS = 9, MAX_COMMIT_BYTES = 64 << 20, BYTES_AN_OFFSET = 80 };

static void report(struct mr_job *job, Mr__CommitPartition *out, const struct mr_err *err)
{
    out->error = err->code;
    out->error_message = mr_arena_strdup(job->arena, err->message);
}

static const struct mr_topic_info *find_partition(const struct mr_catalog *catalog,
                                                  const char *name, int32_t index,
                                                  struct mr_err *err)
{
    const struct mr_topic *topic = mr_view_topic(mr_shard_view(catalog->shard), name, NULL, err);
    if (topic && !mr_topic_partition(topic, index, err) &&
        err->code == MR_ERR_UNKNOWN_TOPIC_OR_PARTITION)
        return NULL;
    return topic ? topic->info : NULL;
}

/* What is committed for this topic, and not for an earlier one of its name. */
static const struct mr_commit *current(const struct mr_offset *offset,
                                       const struct mr_topic_info *topic)
{
    return offset && offset->is_set && topic && mr_id_equal(&offset->commit.topic_id, &topic->id)
               ? &offset->commit
               : NULL;
}

/* An older epoch will do for partitions that the member has held since then, so that a rebalance
 * fails no commit of those that stay. */
static bool has_held_all(const struct mr_member *member, const Mr__OffsetCommitRequest *in)
{
    const struct mr_image *image = mr_catalog_image(member->group->catalog);
    for (size_t t = 0; t < in->n_topics; t++) {
        ptrdiff_t at = mr_image_find_topic(image, in->topics[t]->name);
        for (size_t p = 0; at >= 0 && p < in->topics[t]->n_partitions; p++)
            if (!mr_member_has_held(member, &image->topics[at]->id,
                                    in->topics[t]->partitions[p]->index, in->member_epoch))
                return false;
    }
    return true;
}

static int stale_epoch(int code, const struct mr_member *member, int32_t epoch, struct mr_err *err)
{
    return mr_err_set(err, code, "the member's epoch is now %d, not %d", member->record->epoch,
                      epoch);
}

static int check_committer(struct mr_job *job, const struct mr_group *group,
                           const Mr__OffsetCommitRequest *in, bool is_transactional)
{
    struct mr_err *err = &job->err;
    bool knows_epochs = !is_transactional && job->version >= FIRST_VERSION_WITH_EPOCHS;
    bool is_outsider = in->member_epoch < 0 && !*in->member_id && !in->instance_id;
    if ((in->member_epoch < 0 && !(group && group->members)) || (is_outsider && is_transactional))
        return MR_OK;
    if (!group) {
        mr_group_not_found(in->group, err);
        return err->code = knows_epochs ? err->code : MR_ERR_ILLEGAL_GENERATION;
    }
    if (is_outsider)
        return mr_err_set(err, MR_ERR_UNKNOWN_MEMBER_ID,
                          "the group has live members, and only they may commit; stop them first");
    struct mr_member *member;
    if (group->record->is_classic) {
        if (mr_classic_identify(group, in->member_id, in->instance_id, in->member_epoch, &member,
                                err) != MR_OK)
            return err->code;
        mr_classic_keep_alive(member);
        return group->stage == MR_GROUP_SYNCING && !is_transactional ? mr_classic_rebalancing(err)
                                                                     : MR_OK;
    }
    if (mr_member_identify(group, in->member_id, NULL, &member, err) != MR_OK)
        return err->code;
    if (!is_transactional && !knows_epochs)
        return mr_err_set(err, MR_ERR_UNSUPPORTED_VERSION,
                          "a member of this group must commit with version 9");
    if (in->member_epoch == member->record->epoch ||
        (in->member_epoch < member->record->epoch && has_held_all(member, in)))
        return MR_OK;
    return stale_epoch(is_transactional ? MR_ERR_ILLEGAL_GENERATION : MR_ERR_STALE_MEMBER_EPOCH,
                       member, in->member_epoch, err);
}

/* Each record repeats both names, so a small request can make a vast batch. */
static int check_size(const Mr__OffsetCommitRequest *in, struct mr_err *err)
{
    size_t bytes = 0, each = BYTES_AN_OFFSET + strlen(in->group);
    for (size_t t = 0; t < in->n_topics; t++) {
        const Mr__CommitTopic *topic = in->topics[t];
        bytes += topic->n_partitions * (each + strlen(topic->name));
        for (size_t p = 0; p < topic->n_partitions; p++)
            bytes += topic->partitions[p]->metadata.len;
    }
    if (bytes > MAX_COMMIT_BYTES)
        return mr_err_set(err, MR_ERR_INVALID_COMMIT_OFFSET_SIZE,
                          "the commit would store over 64 MiB; commit fewer offsets at once");
    return MR_OK;
}

static int prepare(const struct mr_catalog *catalog, const struct mr_group *group, const char *name,
                   const Mr__CommitPartition *in, struct mr_commit *commit, struct mr_err *err)
{
    const struct mr_topic_info *topic = find_partition(catalog, name, in->index, err);
    if (!topic)
        return mr_err_failed(err);
    if ((int64_t)in->metadata.len > catalog->config->max_metadata_bytes)
        return mr_err_set(err, MR_ERR_OFFSET_METADATA_TOO_LARGE,
                          "metadata of %zu bytes is over offset.metadata.max.bytes (%" PRId64 ")",
                          in->metadata.len, catalog->config->max_metadata_bytes);
    const struct mr_commit *old =
        group ? current(mr_offsets_find(&group->offsets, name, in->index), topic) : NULL;
    int64_t missed = old ? old->missed : 0;
    /* The part of the way from the old offset to the new that had been deleted. */
    int64_t gone = MR_MIN(mr_starts_get(catalog->owner->starts, &topic->id, in->index), in->offset);
    if (old && old->offset >= 0 && gone > old->offset)
        missed = mr_wrapping_add(missed, gone - old->offset);
    *commit = (struct mr_commit){.topic_id = topic->id,
                                 .offset = in->offset,
                                 .missed = MR_MAX(missed, in->missed),
                                 .at_ms = mr_wall_ms(),
                                 .leader_epoch = in->leader_epoch,
                                 .metadata_len = (uint32_t)in->metadata.len,
                                 .metadata = (char *)in->metadata.data};
    return MR_OK;
}

static int append_in_transaction(struct mr_job *job, struct mr_builder *builder,
                                 const struct mr_committer *committer)
{
    mr_builder_close(builder);
    mr_batch_set_attributes(builder->buf.data, MR_BATCH_TRANSACTIONAL);
    mr_batch_set_producer(builder->buf.data, committer->producer_id, committer->producer_epoch, -1);
    mr_batch_seal(builder->buf.data);
    int rc = mr_shard_append(job->shard, builder->buf.data, &job->err);
    mr_buf_free(&builder->buf);
    return rc;
}

int mr_group_commit(struct mr_job *job, void *data, const Mr__OffsetCommitRequest *in,
                    Mr__OffsetCommitResponse *out, const struct mr_committer *committer)
{
    struct mr_catalog *catalog = data;
    struct mr_group *group = mr_group_find(catalog, in->group);
    struct mr_builder builder = {0};
    if (check_committer(job, group, in, committer) != MR_OK || check_size(in, &job->err) != MR_OK)
        return job->err.code;
    for (size_t t = 0; t < in->n_topics; t++) {
        const Mr__CommitTopic *topic = in->topics[t];
        for (size_t p = 0; p < topic->n_partitions; p++) {
            struct mr_key key = {MR_KEY_OFFSET, in->group, topic->name,
                                 topic->partitions[p]->index};
            struct mr_commit commit;
            struct mr_err err;
            if (prepare(catalog, group, key.name, topic->partitions[p], &commit, &err) != MR_OK) {
                report(job, out->topics[t]->partitions[p], &err);
            } else if (committer) {
                mr_builder_add(&builder, &(struct mr_content){
                                             commit.at_ms, mr_key_write(&key, &catalog->key),
                                             .value = mr_commit_write(&commit, &catalog->value)});
            } else {
                group = group ? group : mr_group_get(catalog, in->group);
                mr_offsets_store(group, key.name, key.index, &commit);
            }
        }
    }
    return builder.count ? append_in_transaction(job, &builder, committer) : MR_OK;
}

static void describe_offset(struct mr_job *job, const struct mr_offset *offset,
                            const struct mr_commit *commit, bool require_stable,
                            Mr__CommitPartition *out)
{
    if (require_stable && offset && offset->pending) {
        report(job, out,
               &(struct mr_err){MR_ERR_UNSTABLE_OFFSET_COMMIT,
                                "an open transaction is committing this offset; ask again"});
    } else if (commit) {
        out->offset = commit->offset;
        out->leader_epoch = commit->leader_epoch;
        out->missed = commit->missed;
        if (commit->metadata_len)
            out->metadata = (ProtobufCBinaryData){
                commit->metadata_len,
                mr_arena_copy(job->arena, commit->metadata, commit->metadata_len)};
    }
}

static const struct mr_topic_info *topic_named(const struct mr_group *group, const char *name)
{
    const struct mr_image *image = mr_catalog_image(group->catalog);
    ptrdiff_t at = mr_image_find_topic(image, name);
    return at < 0 ? NULL : image->topics[at];
}

/* Names every partition that has an offset, as if the client had. */
static void list_partitions(struct mr_job *job, const struct mr_group *group, Mr__GroupOffsets *out)
{
    out->topics = MR_ARENA_NEW(job->arena, Mr__CommitTopic *, group->offsets.count);
    for (size_t t = 0; t < group->offsets.count; t++) {
        const struct mr_topic_offsets *offsets = &group->offsets.topics[t];
        const struct mr_topic_info *info = topic_named(group, offsets->name);
        Mr__CommitTopic *topic = MR_MESSAGE(job->arena, commit_topic);
        topic->name = mr_arena_strdup(job->arena, offsets->name);
        MR_REPEAT(job->arena, topic, partitions, commit_partition, offsets->count);
        topic->n_partitions = 0;
        for (size_t i = 0; i < offsets->count; i++) {
            if (!current(&offsets->items[i], info))
                continue;
            topic->partitions[topic->n_partitions]->metadata.data = (uint8_t *)"";
            topic->partitions[topic->n_partitions++]->index = offsets->items[i].index;
        }
        if (topic->n_partitions)
            out->topics[out->n_topics++] = topic;
    }
}

int mr_group_fetch_offsets(struct mr_job *job, void *data, const Mr__OffsetFetchGroup *in,
                           bool require_stable, Mr__GroupOffsets *out)
{
    const struct mr_group *group = mr_group_find(data, in->group);
    if (!group)
        return MR_OK;
    if (!group->record->is_classic && (in->member_id || in->member_epoch >= 0)) {
        struct mr_member *member;
        if (mr_member_identify(group, in->member_id ? in->member_id : "", NULL, &member,
                               &job->err) != MR_OK)
            return job->err.code;
        if (in->member_epoch != member->record->epoch)
            return stale_epoch(MR_ERR_STALE_MEMBER_EPOCH, member, in->member_epoch, &job->err);
    }
    if (in->all_topics)
        list_partitions(job, group, out);
    for (size_t t = 0; t < out->n_topics; t++) {
        const Mr__CommitTopic *topic = out->topics[t];
        const struct mr_topic_info *info = topic_named(group, topic->name);
        for (size_t p = 0; p < topic->n_partitions; p++) {
            if (mr_job_check_room(job) != MR_OK)
                return job->err.code;
            const struct mr_offset *offset =
                mr_offsets_find(&group->offsets, topic->name, topic->partitions[p]->index);
            describe_offset(job, offset, current(offset, info), require_stable,
                            topic->partitions[p]);
        }
    }
    return MR_OK;
}

static bool is_read(const struct mr_group *group, const char *topic)
{
    ptrdiff_t at = mr_image_find_topic(mr_catalog_image(group->catalog), topic);
    MR_EACH_MEMBER(member, group)
        if (group->record->is_classic ? mr_classic_subscribes(member, topic)
                                      : at >= 0 && mr_bid_has_topic(&member->bid, (size_t)at))
            return true;
    return false;
}

int mr_group_delete_offsets(struct mr_job *job, void *data)
{
    const Mr__OffsetDeleteResponse *out = job->out;
    struct mr_group *group = mr_group_find(data, job->key);
    if (mr_group_check_id(job->key, &job->err) != MR_OK)
        return job->err.code;
    if (!group)
        return mr_group_not_found(job->key, &job->err);
    if (group->members && group->record->is_classic &&
        strcmp(group->record->protocol_type, MR_CONSUMER_PROTOCOL) != 0)
        return mr_err_set(&job->err, MR_ERR_NON_EMPTY_GROUP,
                          "the group has members that are not consumers; stop them first");
    for (size_t t = 0; t < out->n_topics; t++) {
        const Mr__CommitTopic *topic = out->topics[t];
        bool is_in_use = is_read(group, topic->name);
        for (size_t p = 0; p < topic->n_partitions; p++) {
            int32_t index = topic->partitions[p]->index;
            struct mr_err err;
            if (!find_partition(data, topic->name, index, &err))
                report(job, topic->partitions[p], &err);
            else if (is_in_use)
                report(job, topic->partitions[p],
                       &(struct mr_err){MR_ERR_GROUP_SUBSCRIBED_TO_TOPIC,
                                        "a member of the group reads this topic; stop it first"});
            else if (mr_offsets_find(&group->offsets, topic->name, index))
                mr_offsets_store(group, topic->name, index, NULL);
            mr_shard_end_batch_if_full(job->shard);
        }
    }
    return MR_OK;
}
