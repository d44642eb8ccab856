#include "clients/c/survey.h"

enum { MOST_PARTITIONS = 10000 };

struct search {
    struct mr_place *places;
    bool by_time; /* Or else a time stands for the end. */
};

static void *build_search(struct mr_survey *survey, struct mr_arena *arena)
{
    const struct search *search = survey->context;
    Mr__ListOffsetsRequest *request = MR_MESSAGE(arena, list_offsets_request);
    request->read_committed = survey->admin->client.read_committed;
    MR_REPEAT(arena, request, topics, offsets_topic, survey->run_count);
    for (size_t t = 0; t < survey->run_count; t++) {
        const struct mr_item_run *run = &survey->runs[t];
        Mr__OffsetsTopic *topic = request->topics[t];
        topic->name = run->name;
        MR_REPEAT(arena, topic, partitions, offsets_partition, run->count);
        for (size_t p = 0; p < run->count; p++) {
            int64_t time_ms = search->places[run->items[p]->index].timestamp_ms;
            topic->partitions[p]->index = run->items[p]->partition;
            topic->partitions[p]->timestamp_ms =
                search->by_time ? time_ms : MR_MIN(time_ms, MR_OFFSET_END);
        }
    }
    return request;
}

static void take_found(struct mr_survey *survey, const void *body)
{
    const struct search *search = survey->context;
    const Mr__ListOffsetsResponse *response = body;
    for (size_t t = 0; t < response->n_topics; t++) {
        for (size_t p = 0; p < response->topics[t]->n_partitions; p++) {
            const Mr__OffsetsPartition *found = response->topics[t]->partitions[p];
            const struct mr_item *item =
                mr_survey_answer(survey, response->topics[t]->name, found->index, found->error,
                                 found->error_message);
            if (item && found->offset >= 0)
                search->places[item->index].offset = found->offset;
        }
    }
}

int mr_admin_find_offsets(mr_admin *admin, struct mr_place *places, size_t count,
                          struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(LIST_OFFSETS), MR_TO_LEADER,
                                               MOST_PARTITIONS, build_search, take_found};
    struct search search = {places, false};
    struct mr_survey survey = {&kind, admin, .context = &search};
    int rc = mr_survey_places(&survey, places, count, err);
    for (size_t i = 0; i < count; i++) {
        places[i].offset = -1;
        if (rc == MR_OK && places[i].timestamp_ms < MR_OFFSET_BEGINNING)
            rc = mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                            "%" PRId64 " is negative, but neither the beginning nor the end",
                            places[i].timestamp_ms);
    }
    /* The end comes first. Were it asked for last, records could slip in before it. */
    if (rc == MR_OK && (rc = mr_survey_run(&survey, err)) == MR_OK) {
        search.by_time = true;
        for (size_t i = 0; i < count; i++)
            survey.items[i].is_settled = survey.items[i].code || places[i].timestamp_ms < 0;
        rc = mr_survey_run(&survey, err);
    }
    return mr_survey_end_places(&survey, rc, places, count, err);
}

static void *build_deletion(struct mr_survey *survey, struct mr_arena *arena)
{
    const struct mr_place *places = survey->context;
    Mr__DeleteRecords *request = MR_MESSAGE(arena, delete_records);
    request->timeout_ms = mr_admin_broker_timeout_ms(survey->admin);
    MR_REPEAT(arena, request, topics, delete_records_topic, survey->run_count);
    for (size_t t = 0; t < survey->run_count; t++) {
        const struct mr_item_run *run = &survey->runs[t];
        Mr__DeleteRecordsTopic *topic = request->topics[t];
        topic->name = run->name;
        MR_REPEAT(arena, topic, partitions, delete_records_partition, run->count);
        for (size_t p = 0; p < run->count; p++) {
            topic->partitions[p]->index = run->items[p]->partition;
            topic->partitions[p]->offset = places[run->items[p]->index].offset;
        }
    }
    return request;
}

static void take_starts(struct mr_survey *survey, const void *body)
{
    struct mr_place *places = survey->context;
    const Mr__DeleteRecords *response = body;
    for (size_t t = 0; t < response->n_topics; t++) {
        for (size_t p = 0; p < response->topics[t]->n_partitions; p++) {
            const Mr__DeleteRecordsPartition *start = response->topics[t]->partitions[p];
            const struct mr_item *item =
                mr_survey_answer(survey, response->topics[t]->name, start->index, start->error,
                                 start->error_message);
            if (item)
                places[item->index].offset = start->offset;
        }
    }
}

int mr_admin_delete_records(mr_admin *admin, struct mr_place *places, size_t count,
                            struct mr_err *err)
{
    static const struct mr_survey_kind kind = {MR_API_OF(DELETE_RECORDS), MR_TO_LEADER, 1000,
                                               build_deletion, take_starts};
    return mr_survey_over_places(&(struct mr_survey){&kind, .admin = admin}, places, count, err);
}
