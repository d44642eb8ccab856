#include "controller/plan.h"

int mr_plan_find_topic(const struct mr_plan *plan, const char *name,
                       const struct mr_topic_info **out, struct mr_err *err)
{
    ptrdiff_t at = mr_image_find_topic(plan->image, name);
    if (at < 0)
        return mr_err_set(err, MR_ERR_UNKNOWN_TOPIC_OR_PARTITION, "there is no topic \"%.249s\"",
                          name);
    *out = plan->image->topics[at];
    return MR_OK;
}

struct key {
    const char *text;
    size_t position;
};

static int by_text(const void *a, const void *b)
{
    return strcmp(((const struct key *)a)->text, ((const struct key *)b)->text);
}

const bool *mr_plan_find_repeats(struct mr_plan *plan, const char *const *keys, size_t count)
{
    bool *repeated = MR_ARENA_NEW(plan->arena, bool, count);
    struct key *sorted = MR_ARENA_NEW(plan->arena, struct key, count);
    size_t present = 0;
    for (size_t i = 0; i < count; i++)
        if (keys[i])
            sorted[present++] = (struct key){keys[i], i};
    qsort(sorted, present, sizeof *sorted, by_text);
    for (size_t i = 1; i < present; i++)
        if (by_text(&sorted[i - 1], &sorted[i]) == 0)
            repeated[sorted[i - 1].position] = repeated[sorted[i].position] = true;
    return repeated;
}
