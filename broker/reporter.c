#include "broker/reporter.h"

#include "broker/replica/report.h"
#include "common/base/clock.h"
#include "common/base/say.h"

enum { MAX_PERIOD_MS = MR_LEASE_MS / 3 };

static void report(struct mr_services *services, bool is_tick)
{
    const struct mr_view *view = services->view;
    struct mr_arena arena = {0};
    Mr__PartitionReport **reports = NULL;
    size_t count = 0;
    for (size_t t = 0; t < view->image->topic_count; t++) {
        const struct mr_topic *topic = view->topics[t];
        for (int32_t i = 0; i < topic->info->partition_count; i++) {
            const struct mr_partition_info *info = &topic->info->partitions[i];
            bool leads_others = info->leader == services->config->id && info->replica_count > 1;
            if (!topic->partitions[i] || !(leads_others || info->leader == MR_NO_BROKER))
                continue;
            struct mr_report news = mr_partition_report(topic->partitions[i], view->image, is_tick);
            if (news.kind != MR_REPORT_NOTHING)
                MR_PUSH(reports, count, mr_report_message(&arena, &topic->info->id, i, &news));
        }
    }
    if (count)
        mr_link_report(services->link, reports, count);
    free(reports);
    mr_arena_free(&arena);
}

/* A broker that cannot write steps aside before its partitions stall on it for long. */
static void check_disk(struct mr_reporter *self, int64_t period_ms)
{
    struct mr_services *services = self->services;
    uint64_t round = mr_disk_sync_round(services->disk);
    self->stuck_ms = round && round == self->stuck_round ? self->stuck_ms + period_ms : 0;
    self->stuck_round = round;
    bool is_full = mr_disk_is_full(services->disk);
    bool is_unfit = is_full || self->stuck_ms >= services->config->max_lag_ms / 2;
    if (is_unfit == self->is_unfit)
        return;
    if (is_unfit)
        mr_warn("the disk is %s; asking other brokers to lead", is_full ? "full" : "not answering");
    else
        mr_info("the disk takes writes again");
    mr_link_set_leaving(services->link, self->is_unfit = is_unfit);
}

static void on_timer(struct mr_timer *timer)
{
    struct mr_reporter *self = MR_CONTAINER(timer, struct mr_reporter, timer);
    struct mr_services *services = self->services;
    int64_t tick_ms = services->config->max_lag_ms / MR_TICKS_OF_LAG;
    int64_t period_ms = MR_MIN(tick_ms, MAX_PERIOD_MS);
    if (mr_link_is_in_touch(services->link))
        services->lease_end_ms = mr_now_ms() + MR_LEASE_MS;
    services->has_controller =
        mr_link_is_in_touch(services->link) && mr_link_is_joined(services->link);
    check_disk(self, period_ms);
    self->since_tick_ms += period_ms;
    report(services, self->since_tick_ms >= tick_ms);
    self->since_tick_ms %= tick_ms;
    mr_timer_start(timer, period_ms);
}

void mr_reporter_init(struct mr_reporter *reporter, struct mr_services *services)
{
    *reporter = (struct mr_reporter){.services = services};
    mr_timer_init(&reporter->timer, services->control_loop, on_timer);
}

void mr_reporter_on_view(struct mr_reporter *reporter)
{
    struct mr_services *services = reporter->services;
    services->lease_end_ms = mr_now_ms() + MR_LEASE_MS;
    services->has_controller = true;
    report(services, false);
    if (!services->config->standalone && !reporter->is_stopping &&
        !mr_timer_is_running(&reporter->timer))
        mr_timer_start(&reporter->timer, 0);
}

void mr_reporter_stop(struct mr_reporter *reporter)
{
    reporter->is_stopping = true;
    mr_timer_stop(&reporter->timer);
}
