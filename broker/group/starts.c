#include "broker/group/starts.h"

static struct mr_log_start *find(const struct mr_log_start *table, const struct mr_log_name *name)
{
    struct mr_log_start *start;
    HASH_FIND(hh, table, name, sizeof *name, start);
    return start;
}

struct mr_log_start *mr_starts_raise(struct mr_log_start **table, const struct mr_log_name *name,
                                     int64_t offset)
{
    struct mr_log_start *start = find(*table, name);
    if (start)
        HASH_DELETE(hh, *table, start);
    else
        start = MR_NEW(struct mr_log_start);
    start->name = *name;
    start->offset = MR_MAX(start->offset, offset);
    HASH_ADD(hh, *table, name, sizeof *name, start);
    return start;
}

int64_t mr_starts_get(const struct mr_log_start *table, const struct mr_id *topic_id,
                      int32_t partition)
{
    const struct mr_log_start *start = find(table, &(struct mr_log_name){*topic_id, partition});
    return start ? start->offset : 0;
}

void mr_starts_prune(struct mr_log_start **table, const struct mr_image *image)
{
    struct mr_log_start *start, *next, *gone = NULL;
    HASH_ITER(hh, *table, start, next) {
        if (!image || mr_image_was_deleted(image, &start->name.topic_id)) {
            HASH_DELETE(hh, *table, start);
            start->hh.next = gone;
            gone = start;
        }
    }
    for (; gone; gone = next) {
        next = gone->hh.next;
        free(gone);
    }
}
