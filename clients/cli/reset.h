/* Works out where a group's offsets are to go, and moves them. */
#pragma once

#include "clients/cli/groups.h"
#include "clients/cli/plan_file.h"

enum mr_reset_kind { MR_TO_TIME, MR_TO_OFFSET, MR_TO_CURRENT, MR_BY_SHIFT, MR_FROM_FILE };

struct mr_reset_job {
    enum mr_reset_kind kind;
    int64_t amount;         /* The offset, the shift, or the time, which may stand for an end. */
    struct mr_words topics; /* Such as "orders:0,2". None means wherever the group has an offset. */
    bool clamps;            /* An offset out of range becomes the nearest, and is no error. */
    struct mr_plan_row *rows;
    size_t row_count;
};

struct mr_move {
    const char *topic;
    int32_t partition;
    int64_t from; /* Or -1. */
    int64_t wanted, to, start, end;
};

struct mr_moves {
    struct mr_move *items; /* Sorted, in the arena. */
    size_t count;
};

MR_MUST_USE int mr_reset_read_file(struct mr_cli *cli, const char *path, struct mr_reset_job *job,
                                   struct mr_err *err);
/* Changes nothing. The group needs its offsets, and may be one that does not exist yet. Fails with
 * MR_ERR_NON_EMPTY_GROUP if it has members. There are no moves if nothing concerns the group. */
MR_MUST_USE int mr_reset_plan(struct mr_cli *cli, const struct mr_reset_job *job,
                              const struct mr_standing *group, struct mr_moves *moves,
                              struct mr_err *err);
MR_MUST_USE int mr_reset_apply(struct mr_cli *cli, const char *group, const struct mr_moves *moves,
                               struct mr_err *err);
void mr_reset_export(const char *group, const struct mr_moves *moves); /* The group may be NULL. */
