#include "controller/ballots.h"

#include <search.h>

static int compare(const void *left, const void *right)
{
    const struct mr_ballot *a = left, *b = right;
    return a->index != b->index ? a->index - b->index
                                : memcmp(&a->topic_id, &b->topic_id, sizeof a->topic_id);
}

static void discard(struct mr_ballots *ballots, struct mr_ballot *ballot)
{
    tdelete(ballot, &ballots->tree, compare);
    LIST_REMOVE(ballot, link);
    free(ballot);
}

struct mr_ballot *mr_ballots_get(struct mr_ballots *ballots, const struct mr_topic_info *topic,
                                 int32_t index, int64_t now_ms)
{
    struct mr_ballot fresh = {topic->id, index, topic->partitions[index].leader_epoch,
                              .opened_ms = now_ms};
    struct mr_ballot **found = tfind(&fresh, &ballots->tree, compare);
    if (found && (*found)->leader_epoch == fresh.leader_epoch)
        return *found;
    if (found)
        discard(ballots, *found);
    struct mr_ballot *ballot = mr_alloc(sizeof *ballot);
    *ballot = fresh;
    MR_ASSERT(tsearch(ballot, &ballots->tree, compare) != NULL);
    LIST_INSERT_HEAD(&ballots->all, ballot, link);
    return ballot;
}

void mr_ballots_prune(struct mr_ballots *ballots, const struct mr_image *image)
{
    for (struct mr_ballot *ballot = LIST_FIRST(&ballots->all), *next; ballot; ballot = next) {
        next = LIST_NEXT(ballot, link);
        ptrdiff_t at = image ? mr_image_find_topic_id(image, &ballot->topic_id) : -1;
        if (at < 0 || ballot->index >= image->topics[at]->partition_count ||
            image->topics[at]->partitions[ballot->index].leader != MR_NO_BROKER)
            discard(ballots, ballot);
    }
}

struct mr_log_ends mr_ballot_count(const struct mr_ballot *ballot,
                                   const struct mr_standing *standing)
{
    struct mr_log_ends ends = {0};
    memcpy(ends.of, ballot->ends, sizeof ends.of);
    for (int i = 0; i < MR_MAX_REPLICAS; i++)
        if (ballot->broker_epochs[i] && ballot->broker_epochs[i] == standing->broker_epochs[i])
            ends.known |= (uint16_t)(1U << i);
    return ends;
}
