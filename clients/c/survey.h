/* One question about many partitions, groups or transactions. Each item goes to the broker that
 * is in charge of it, many to a request, and only those that failed are looked up and sent again.
 */
#pragma once

#include "clients/c/admin.h"

struct mr_item {
    char *name;
    int32_t partition; /* 0 for a group or a transaction. */
    size_t index;      /* Its place in the caller's array. */
    int32_t broker_id;
    struct mr_id topic_id;
    int code;
    const char *message;
    bool is_settled; /* Clear it after a good answer to have the item sent again at once. */
};

/* The items of one name in a request. */
struct mr_item_run {
    char *name;
    struct mr_item **items;
    size_t count;
};

enum mr_route { MR_TO_GROUP, MR_TO_TRANSACTION, MR_TO_LEADER }; /* The first two are key types. */

struct mr_survey;

struct mr_survey_kind {
    mr_api api;
    enum mr_route route;
    size_t most; /* Items in a request. */
    void *(*build)(struct mr_survey *survey, struct mr_arena *arena);
    void (*take)(struct mr_survey *survey, const void *response);
};

struct mr_survey {
    const struct mr_survey_kind *kind;
    mr_admin *admin;
    void *context;
    const char *group; /* If set, the items are partitions, and all go to its coordinator. */

    struct mr_arena arena;
    struct mr_item *items;
    size_t count;
    /* What the present request asks about, sorted by name and partition. */
    struct mr_item_run *runs;
    size_t run_count;
};

/* These fill in the items, and refuse one that is named twice. */
MR_MUST_USE int mr_survey_names(struct mr_survey *survey, const char *const *names, size_t count,
                                struct mr_err *err);
MR_MUST_USE int mr_survey_places(struct mr_survey *survey, const struct mr_place *places,
                                 size_t count, struct mr_err *err);

/* Settles every item that is not settled. Fails only if the cluster is out of reach. */
int mr_survey_run(struct mr_survey *survey, struct mr_err *err);

char **mr_survey_run_names(const struct mr_survey *survey, struct mr_arena *arena); /* For build. */

/* For take. Returns the item if it was asked about and the code is MR_OK. */
struct mr_item *mr_survey_answer(struct mr_survey *survey, const char *name, int32_t partition,
                                 int code, const char *message);
void mr_survey_answer_all(struct mr_survey *survey, int code, const char *message);

/* NULL if the item succeeded. The message says which item it is. */
struct mr_err *mr_survey_failure(const struct mr_survey *survey, const struct mr_item *item,
                                 struct mr_arena *arena);
/* Returns rc if it is a failure, or else the first item's that failed. Frees the survey. */
int mr_survey_end(struct mr_survey *survey, int rc, struct mr_err *err);
/* The same, after setting the codes of the places that the items were made from. */
int mr_survey_end_places(struct mr_survey *survey, int rc, struct mr_place *places, size_t count,
                         struct mr_err *err);
/* All the steps, for places. */
int mr_survey_over_places(struct mr_survey *survey, struct mr_place *places, size_t count,
                          struct mr_err *err);
