/* A fetch first finds each partition's range, and waits if they add up to too little. It then
 * attaches the bytes. If any are not in memory, all that is done again on a thread that may wait.
 */
#include "broker/api/fetch_session.h"
#include "broker/api/plain_records.h"
#include "broker/api/wait.h"
#include "broker/log/transactions.h"
#include "common/base/clock.h"

/* Past this much in memory, the remaining partitions wait for the next fetch. */
enum { MAX_COPIED_BYTES = 8 << 20 };

struct fetch {
    struct mr_request *req;
    const Mr__FetchRequest *in;
    struct mr_fetch_session *session; /* Or NULL. If there is one, it owns the parts. */
    struct mr_fetch_part *parts;
    size_t part_count, max_bytes;
    int64_t deadline_ms;
    bool is_final; /* Whether to answer with whatever there is. */
    enum { ANSWERED, TOO_LITTLE, NOT_IN_MEMORY, MAY_BE_DEPOSED } outcome;
    int64_t newest_version; /* As the controller told it since the request came, or 0. */
    struct mr_wait wait;
    struct mr_errand errand;
};

/* A follower in the client's rack that is in sync, unless this broker is in that rack itself. */
static int32_t nearest_replica(const struct mr_image *image, const struct mr_partition_info *info,
                               const char *rack)
{
    int32_t nearest = MR_NO_BROKER;
    for (int i = 0; i < info->replica_count; i++) {
        const struct mr_broker_info *broker = mr_image_broker(image, info->replicas[i]);
        if (!(info->in_sync >> i & 1) || !broker->rack || strcmp(broker->rack, rack) != 0)
            continue;
        if (broker->id == info->leader)
            return MR_NO_BROKER;
        nearest = broker->id;
    }
    return nearest;
}

/* That error makes a consumer jump, so only a leader gives it, and one that may have a successor
 * asks the controller first. Without one, the followers and the client must all vouch for it. */
static int refuse_offset(struct fetch *fetch, const struct mr_fetch_part *part,
                         const struct mr_image *image, const struct mr_topic *topic,
                         const struct mr_bounds *bounds, struct mr_err *err)
{
    struct mr_services *services = mr_worker_of(fetch->req)->services;
    const struct mr_partition_info *info = &topic->info->partitions[part->in->index];
    bool is_sure = bounds->is_leader;
    if (is_sure && part->in->offset > bounds->end_offset && info->replica_count > 1) {
        if (fetch->newest_version)
            is_sure = image->version >= fetch->newest_version;
        else if (mr_now_ms() < services->lease_end_ms)
            fetch->outcome = MAY_BE_DEPOSED;
        else
            is_sure =
                part->in->leader_epoch >= 0 && mr_api_check_lease(services, info, err) == MR_OK;
    }
    return mr_err_set(err, is_sure ? MR_ERR_OFFSET_OUT_OF_RANGE : MR_ERR_NOT_LEADER_OR_FOLLOWER,
                      "offset %" PRId64 " is outside the partition's %" PRId64 " to %" PRId64,
                      part->in->offset, bounds->start_offset, bounds->end_offset);
}

static int find_committed(struct mr_arena *arena, struct mr_fetch_part *part,
                          const struct mr_read *read, struct mr_err *err)
{
    struct mr_abort *aborts;
    size_t count;
    int rc = mr_log_find_committed(part->partition->log, read, &part->range, &aborts, &count, err);
    MR_REPEAT(arena, part->out, aborted_transactions, aborted_transaction, count);
    for (size_t i = 0; i < count; i++) {
        part->out->aborted_transactions[i]->producer_id = aborts[i].producer_id;
        part->out->aborted_transactions[i]->first_offset = aborts[i].first_offset;
    }
    free(aborts);
    return rc;
}

static int find_range(struct fetch *fetch, struct mr_fetch_part *part, const struct mr_image *image,
                      const struct mr_topic *topic, struct mr_read read, struct mr_err *err)
{
    const char *rack = fetch->in->rack;
    struct mr_bounds bounds;
    if (!(part->partition = mr_topic_partition(topic, part->in->index, err)) ||
        mr_partition_bounds(part->partition, part->in->leader_epoch, *rack, &bounds, err) != MR_OK)
        return err->code;
    read.offset = part->in->offset;
    read.end_offset = fetch->in->read_committed ? bounds.stable_offset : bounds.high_watermark;
    read.max_bytes = MR_MIN(read.max_bytes, (size_t)MR_MAX(part->in->max_bytes, 0));
    if (read.offset < bounds.start_offset || read.offset > bounds.end_offset)
        return refuse_offset(fetch, part, image, topic, &bounds, err);
    part->leader_epoch = bounds.leader_epoch;
    part->out->high_watermark = bounds.high_watermark;
    part->out->last_stable_offset = bounds.stable_offset;
    part->out->log_start_offset = bounds.start_offset;
    if (*rack && bounds.is_leader && read.offset <= bounds.high_watermark)
        part->out->preferred_read_replica =
            nearest_replica(image, &topic->info->partitions[part->in->index], rack);
    if (part->out->preferred_read_replica != MR_NO_BROKER) {
        part->range.more_follow = true;
        return MR_OK;
    }
    if (read.offset >= read.end_offset)
        return MR_OK;
    if (!read.at_least_one && read.max_bytes < MR_BATCH_HEADER_BYTES) {
        part->range.more_follow = true;
        return MR_OK;
    }
    return fetch->in->read_committed
               ? find_committed(&fetch->req->arena, part, &read, err)
               : mr_log_find_range(part->partition->log, &read, &part->range, err);
}

static void report(struct fetch *fetch, struct mr_fetch_part *part, const struct mr_err *err)
{
    enum { FIRST_VERSION_WITH_STORAGE_ERRORS = 6 };
    MR_REPORT(fetch->req, part->out, err);
    if (err->code == MR_ERR_KAFKA_STORAGE_ERROR && fetch->req->is_kafka &&
        fetch->req->head.kafka_version < FIRST_VERSION_WITH_STORAGE_ERRORS)
        part->out->error = MR_ERR_NOT_LEADER_OR_FOLLOWER;
    part->out->high_watermark = part->out->last_stable_offset = part->out->log_start_offset = -1;
    part->range.len = 0;
}

static void find_ranges(struct fetch *fetch, const struct mr_view *view, bool may_wait)
{
    const struct mr_topic *topic = NULL;
    struct mr_err err;
    size_t bytes = 0;
    bool enough = fetch->is_final || (!fetch->part_count && !fetch->session);
    fetch->outcome = TOO_LITTLE;
    for (struct mr_fetch_part *part = fetch->parts; part < fetch->parts + fetch->part_count;
         part++) {
        if (fetch->in->replica_id >= 0) {
            mr_err_format(&err, MR_ERR_CLUSTER_AUTHORIZATION_FAILED,
                          "only this cluster's brokers may fetch as replicas; use replica id -1");
        } else if (part == fetch->parts || part->topic != part[-1].topic) {
            struct mr_id id = mr_id_from(part->topic->topic_id);
            topic = mr_view_topic(view, part->topic->name, &id, &err);
        }
        struct mr_read read = {.max_bytes = fetch->max_bytes - MR_MIN(bytes, fetch->max_bytes),
                               .at_least_one = !bytes,
                               .may_wait = may_wait};
        part->range = (struct mr_range){0};
        part->out->n_aborted_transactions = 0;
        part->out->error = MR_OK;
        part->out->error_message = NULL;
        int rc = topic ? find_range(fetch, part, view->image, topic, read, &err) : err.code;
        if (rc == MR_READ_WOULD_WAIT)
            fetch->outcome = NOT_IN_MEMORY;
        if (fetch->outcome != TOO_LITTLE)
            return;
        if (rc != MR_OK)
            report(fetch, part, &err);
        bytes += part->range.len;
        enough |= rc != MR_OK || part->range.more_follow;
    }
    if (enough || (int64_t)bytes >= fetch->in->min_bytes)
        fetch->outcome = ANSWERED;
}

static void unload(struct mr_fetch_part *part)
{
    if (part->slice.release)
        part->slice.release(part->slice.owner);
    part->slice = (struct mr_slice){0};
}

static void load_ranges(struct fetch *fetch, bool may_wait)
{
    struct mr_err err;
    size_t copied_bytes = 0;
    for (struct mr_fetch_part *part = fetch->parts;
         part < fetch->parts + fetch->part_count && copied_bytes < MAX_COPIED_BYTES; part++) {
        int rc = part->range.len
                     ? mr_range_load(&part->range, fetch->in->as_list, may_wait, &part->slice, &err)
                     : MR_OK;
        if (rc == MR_READ_WOULD_WAIT) {
            while (part > fetch->parts)
                unload(--part);
            fetch->outcome = NOT_IN_MEMORY;
            return;
        }
        if (rc != MR_OK)
            report(fetch, part, &err);
        copied_bytes += part->slice.data ? part->slice.len : 0;
    }
}

static void attach_records(struct fetch *fetch)
{
    struct mr_arena *arena = &fetch->req->arena;
    size_t limit = arena->used_bytes + fetch->max_bytes;
    bool is_first = true;
    for (struct mr_fetch_part *part = fetch->parts; part < fetch->parts + fetch->part_count;
         part++) {
        struct mr_err err;
        if (!part->slice.len)
            continue;
        if (!fetch->in->as_list) {
            part->out->records = mr_records_new(arena, part->slice);
            continue;
        }
        if ((is_first || arena->used_bytes < limit) &&
            mr_plain_from_batches(arena, part->slice.data, part->slice.len, part->in->offset,
                                  limit - arena->used_bytes, part->out, &err) != MR_OK)
            report(fetch, part, &err);
        is_first = false;
        unload(part);
    }
}

static void attempt(struct fetch *fetch, const struct mr_view *view, bool may_wait)
{
    find_ranges(fetch, view, may_wait);
    if (fetch->outcome == ANSWERED)
        load_ranges(fetch, may_wait);
    if (fetch->outcome == ANSWERED)
        attach_records(fetch);
}

static void try_on_loop(struct fetch *fetch);

static void on_version(struct mr_request *req, void *response, MR_UNUSED const struct mr_err *err)
{
    struct fetch *fetch = req->state;
    const Mr__PartitionReportsResponse *told = response;
    fetch->newest_version = told ? told->version : INT64_MAX;
    try_on_loop(fetch);
}

static void on_session_woken(void *fetch)
{
    try_on_loop(fetch);
}

static void proceed(struct fetch *fetch)
{
    if (fetch->session && (fetch->outcome == ANSWERED || !fetch->req->session))
        mr_fetch_session_end(fetch->session);
    if (fetch->outcome == ANSWERED) {
        mr_request_reply(fetch->req);
    } else if (!fetch->req->session) {
        mr_request_finish_silently(fetch->req);
    } else if (fetch->outcome == NOT_IN_MEMORY) {
        mr_errand_start(&fetch->errand);
    } else if (fetch->outcome == MAY_BE_DEPOSED) {
        fetch->req->state = fetch;
        mr_forward(fetch->req, MR_API_OF(PARTITION_REPORTS),
                   MR_MESSAGE(&fetch->req->arena, partition_reports_request), on_version);
    } else if (fetch->session) {
        mr_fetch_session_wait(fetch->session, fetch->deadline_ms - mr_now_ms(), on_session_woken,
                              fetch);
    } else {
        fetch->wait.count = 0;
        for (struct mr_fetch_part *part = fetch->parts; part < fetch->parts + fetch->part_count;
             part++)
            mr_wait_add(&fetch->wait, mr_fetch_part_watch(part), NULL);
        mr_wait_start(&fetch->wait, MR_WAIT_FOR_ANY, fetch->deadline_ms - mr_now_ms());
    }
}

static void try_on_loop(struct fetch *fetch)
{
    fetch->is_final = mr_now_ms() >= fetch->deadline_ms;
    if (fetch->session)
        fetch->parts = mr_fetch_session_gather(fetch->session, &fetch->part_count);
    if (fetch->in->as_list) /* Unpacking records takes too long for a loop. */
        fetch->outcome = NOT_IN_MEMORY;
    else
        attempt(fetch, mr_worker_view(mr_worker_of(fetch->req)), false);
    proceed(fetch);
}

static void on_woken(struct mr_wait *wait)
{
    try_on_loop(MR_CONTAINER(wait, struct fetch, wait));
}

static void try_on_pool(struct mr_errand *errand)
{
    attempt(MR_CONTAINER(errand, struct fetch, errand), errand->view, true);
}

static void on_errand_done(struct mr_errand *errand)
{
    proceed(MR_CONTAINER(errand, struct fetch, errand));
}

static void list_parts(struct fetch *fetch, const Mr__FetchRequest *in, Mr__FetchResponse *out)
{
    struct mr_request *req = fetch->req;
    for (size_t t = 0; t < in->n_topics; t++)
        fetch->part_count += in->topics[t]->n_partitions;
    mr_wait_init(&fetch->wait, req, fetch->part_count, on_woken);

    struct mr_fetch_part *part = fetch->parts =
        MR_ARENA_NEW(&req->arena, struct mr_fetch_part, fetch->part_count);
    MR_REPEAT(&req->arena, out, topics, fetched_topic, in->n_topics);
    for (size_t t = 0; t < in->n_topics; t++) {
        const Mr__FetchTopic *asked = in->topics[t];
        out->topics[t]->name = asked->name;
        out->topics[t]->topic_id = asked->topic_id;
        MR_REPEAT(&req->arena, out->topics[t], partitions, fetched_partition, asked->n_partitions);
        for (size_t p = 0; p < asked->n_partitions; p++, part++) {
            *part = (struct mr_fetch_part){asked, asked->partitions[p],
                                           .out = out->topics[t]->partitions[p]};
            part->out->index = part->in->index;
        }
    }
}

void mr_api_fetch(struct mr_request *req, const Mr__FetchRequest *in, Mr__FetchResponse *out)
{
    struct fetch *fetch = MR_ARENA_NEW(&req->arena, struct fetch, 1);
    fetch->req = req;
    fetch->in = in;
    fetch->max_bytes = (size_t)MR_MIN(MR_MAX(in->max_bytes, 0), mr_config_of(req)->max_fetch_bytes);
    fetch->deadline_ms = mr_now_ms() + in->max_wait_ms;
    fetch->errand = (struct mr_errand){req, try_on_pool, .done = on_errand_done};
    if ((out->error = mr_fetch_session_begin(req, in, &fetch->session)) != MR_OK) {
        mr_request_reply(req);
        return;
    }
    if (!fetch->session)
        list_parts(fetch, in, out);
    try_on_loop(fetch);
}
