/* Names the records for which a batch was refused, so that a producer can tell its application
 * which to drop and which to send again. */
#include "broker/api/api.h"
#include "common/record/records.h"

/* A small compressed batch can hold millions of records. */
enum { MAX_RESPONSE_BYTES = 16 << 20 };

static char *fault_of(const struct mr_entry *record, const struct mr_topic_config *config,
                      int64_t now_ms)
{
    int64_t time_ms = record->timestamp_ms;
    if (!record->key.data && config->cleanup_policy & MR_CLEANUP_COMPACT)
        return "the topic is compacted, so the record needs a key";
    if (config->timestamp_type == MR_TIMESTAMP_LOG_APPEND || time_ms == -1)
        return NULL;
    if (time_ms > now_ms && time_ms - now_ms > config->timestamp_after_max_ms)
        return "the record's timestamp is further ahead than message.timestamp.after.max.ms";
    if (time_ms < now_ms - config->timestamp_before_max_ms)
        return "the record's timestamp is older than message.timestamp.before.max.ms";
    return NULL;
}

void mr_api_blame_records(struct mr_request *req, const struct mr_topic_config *config,
                          const uint8_t *batch, int64_t now_ms, Mr__ProducedPartition *out)
{
    struct mr_codecs *codecs = &mr_worker_of(req)->codecs;
    struct mr_records records;
    if (mr_records_open(&records, codecs, batch, &(struct mr_err){0}) != MR_OK)
        return;
    Mr__RecordError **blamed = NULL;
    size_t count = 0;
    struct mr_entry record;
    for (int32_t i = 0;
         req->arena.used_bytes < MAX_RESPONSE_BYTES && mr_records_next(&records, &record); i++) {
        char *fault = fault_of(&record, config, now_ms);
        if (!fault)
            continue;
        Mr__RecordError *error = MR_MESSAGE(&req->arena, record_error);
        error->index = i;
        error->error_message = fault;
        MR_PUSH(blamed, count, error);
    }
    out->record_errors = mr_arena_copy(&req->arena, blamed, count * sizeof(Mr__RecordError *));
    out->n_record_errors = count;
    free(blamed);
    mr_codecs_trim(codecs);
}
