/* No request tells a record's time, so the record is fetched. Each partition is fetched from the
 * lowest offset that is still wanted, and one fetch answers for all the offsets that it covers. */
#include "clients/c/gather.h"
#include "clients/c/survey.h"
#include "common/record/check.h"
#include "common/record/records.h"

enum { FIRST_BYTES = 4 * 1024, GROWTH = 4, MOST_BYTES = 32 * 1024 * 1024 };

struct cursor {
    struct mr_place **next, **end; /* By offset. */
    int64_t offset;                /* No record lies from the next place up to here. */
    int32_t max_bytes;             /* Grows until a batch fits. */
};

struct search {
    struct cursor *cursors;
    struct mr_codecs codecs;
};

static int by_offset(const void *a, const void *b)
{
    const struct mr_place *left = *(struct mr_place *const *)a,
                          *right = *(struct mr_place *const *)b;
    int order = mr_by_partition(left, right);
    return order ? order : (left->offset > right->offset) - (left->offset < right->offset);
}

static void *build(struct mr_survey *survey, struct mr_arena *arena)
{
    const struct search *search = survey->context;
    Mr__FetchRequest *request = MR_MESSAGE(arena, fetch_request);
    request->max_wait_ms = 0;
    request->max_bytes = MOST_BYTES;
    MR_REPEAT(arena, request, topics, fetch_topic, survey->run_count);
    for (size_t t = 0; t < survey->run_count; t++) {
        const struct mr_item_run *run = &survey->runs[t];
        Mr__FetchTopic *topic = request->topics[t];
        topic->name = run->name;
        topic->topic_id = mr_id_bytes(arena, &run->items[0]->topic_id);
        MR_REPEAT(arena, topic, partitions, fetch_partition, run->count);
        for (size_t p = 0; p < run->count; p++) {
            const struct cursor *cursor = &search->cursors[run->items[p]->index];
            topic->partitions[p]->index = run->items[p]->partition;
            topic->partitions[p]->offset = MR_MAX(cursor->offset, (*cursor->next)->offset);
            topic->partitions[p]->max_bytes = cursor->max_bytes;
        }
    }
    return request;
}

static int read_batch(struct search *search, struct cursor *cursor, const uint8_t *batch,
                      struct mr_err *err)
{
    if (mr_batch_check_crc(batch, mr_batch_size(batch), err) != MR_OK)
        return mr_err_failed(err);
    cursor->offset = MR_MAX(cursor->offset, mr_batch_next_offset(batch));
    if (mr_batch_has(batch, MR_BATCH_CONTROL) || (*cursor->next)->offset >= cursor->offset)
        return MR_OK;
    struct mr_records records;
    if (mr_records_open(&records, &search->codecs, batch, err) != MR_OK)
        return mr_err_failed(err);
    for (struct mr_entry entry; cursor->next < cursor->end && mr_records_next(&records, &entry);)
        while (cursor->next < cursor->end && (*cursor->next)->offset <= entry.offset) {
            (*cursor->next)->offset = entry.offset;
            (*cursor->next++)->timestamp_ms = entry.timestamp_ms;
        }
    return records.reader.failed ? mr_records_malformed(batch, records.left, err) : MR_OK;
}

/* Returns whether it got further. */
static bool take_partition(struct mr_survey *survey, struct mr_item *item,
                           const Mr__FetchedPartition *result)
{
    struct search *search = survey->context;
    struct cursor *cursor = &search->cursors[item->index];
    if (result->error) { /* Only this place is out of range. */
        (*cursor->next++)->code = result->error;
        cursor->offset = INT64_MIN;
        item->is_settled = cursor->next == cursor->end;
        return true;
    }
    int64_t before = MR_MAX(cursor->offset, (*cursor->next)->offset);
    struct mr_slice rest = mr_records_slice(result->records);
    while (cursor->next < cursor->end && rest.len >= MR_BATCH_PREFIX_BYTES &&
           mr_batch_size(rest.data) <= rest.len) {
        struct mr_err err;
        if (read_batch(search, cursor, rest.data, &err) != MR_OK) {
            mr_survey_answer(survey, item->name, item->partition, err.code, err.message);
            return true;
        }
        rest.len -= mr_batch_size(rest.data);
        rest.data += mr_batch_size(rest.data);
    }
    item->is_settled = cursor->next == cursor->end ||
                       MR_MAX(cursor->offset, (*cursor->next)->offset) >= result->high_watermark;
    if (cursor->offset <= before)
        cursor->max_bytes = MR_MIN(cursor->max_bytes * GROWTH, MOST_BYTES);
    return item->is_settled || cursor->offset > before;
}

/* Answers tend to come in the order asked, so the search starts there. */
static const char *name_of(const struct mr_survey *survey, size_t hint,
                           const Mr__FetchedTopic *topic)
{
    struct mr_id id = mr_id_from(topic->topic_id);
    for (size_t i = 0; mr_id_is_set(&id) && i < survey->run_count; i++) {
        const struct mr_item_run *run = &survey->runs[(hint + i) % survey->run_count];
        if (mr_id_equal(&id, &run->items[0]->topic_id))
            return run->name;
    }
    return topic->name;
}

static void take(struct mr_survey *survey, const void *body)
{
    const Mr__FetchResponse *response = body;
    bool got_further = false;
    for (size_t t = 0; t < response->n_topics; t++) {
        const char *name = name_of(survey, t, response->topics[t]);
        for (size_t p = 0; p < response->topics[t]->n_partitions; p++) {
            const Mr__FetchedPartition *result = response->topics[t]->partitions[p];
            int code = result->error == MR_ERR_OFFSET_OUT_OF_RANGE ? MR_OK : result->error;
            struct mr_item *item =
                mr_survey_answer(survey, name, result->index, code, result->error_message);
            struct cursor *cursors = ((struct search *)survey->context)->cursors;
            if (item && cursors[item->index].next < cursors[item->index].end)
                got_further |= take_partition(survey, item, result);
            got_further |= code != MR_OK;
        }
    }
    /* A broker returns at least one batch if there is any, so compaction has left none of these. */
    if (!got_further && response->n_topics)
        mr_survey_answer_all(survey, MR_OK, NULL);
    if (response->error)
        mr_survey_answer_all(survey, response->error, NULL);
}

int mr_admin_find_times(mr_admin *admin, struct mr_place *places, size_t count, struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(FETCH), MR_TO_LEADER, 2000, build, take};
    int rc = MR_OK;
    for (size_t i = 0; rc == MR_OK && i < count; i++)
        rc = mr_check_text("a topic's name", places[i].topic, err);
    for (size_t i = 0; i < count; i++) {
        places[i].code = rc;
        places[i].timestamp_ms = -1;
    }
    if (rc != MR_OK)
        return rc;

    struct mr_arena arena = {0};
    struct mr_place **sorted = MR_ARENA_NEW(&arena, struct mr_place *, count + 1);
    struct mr_place *partitions = MR_ARENA_NEW(&arena, struct mr_place, count + 1);
    struct search search = {.cursors = MR_ARENA_NEW(&arena, struct cursor, count + 1)};
    for (size_t i = 0; i < count; i++)
        sorted[i] = &places[i];
    qsort(sorted, count, sizeof(struct mr_place *), by_offset);
    size_t partition_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || mr_by_partition(sorted[i - 1], sorted[i]) != 0) {
            partitions[partition_count] = *sorted[i];
            search.cursors[partition_count++] =
                (struct cursor){sorted + i, .offset = INT64_MIN, .max_bytes = FIRST_BYTES};
        }
        search.cursors[partition_count - 1].end = sorted + i + 1;
    }

    struct mr_survey survey = {&kind, admin, .context = &search};
    if ((rc = mr_survey_places(&survey, partitions, partition_count, err)) == MR_OK)
        rc = mr_survey_run(&survey, err);
    rc = mr_survey_end_places(&survey, rc, partitions, partition_count, err);
    for (size_t i = 0; i < partition_count; i++) {
        for (struct mr_place **left = search.cursors[i].next; left < search.cursors[i].end;
             left++) {
            (*left)->code = partitions[i].code;
            (*left)->offset = partitions[i].code ? (*left)->offset : MR_OFFSET_END;
        }
    }
    for (size_t i = 0; rc == MR_OK && i < count; i++)
        if (places[i].code != MR_OK)
            rc = mr_err_set(err, places[i].code, "%.250s-%d has no offset %" PRId64,
                            places[i].topic, places[i].partition, places[i].offset);
    mr_codecs_free(&search.codecs);
    mr_arena_free(&arena);
    return rc;
}
