/* The invariants of docs/replication.md, checked after every event that could break them. A record
 * is committed once any replica's high watermark has passed it. */
#include "tests/sim/sim.h"

struct mr_sim_set_text mr_sim_set_text(const struct mr_sim_topic *topic, unsigned slots)
{
    struct mr_sim_set_text out = {"{"};
    char *at = out.text + 1;
    for (int slot = 0; slot < topic->replica_count; slot++)
        if (slots >> slot & 1)
            at += sprintf(at, at == out.text + 1 ? "%d" : " %d", topic->replicas[slot]);
    *at = '}';
    return out;
}

bool mr_sim_may_lose(const struct mr_sim_topic *topic)
{
    return topic->is_beyond_promise && !topic->syncs;
}

bool mr_sim_is_bound(const struct mr_sim *sim, int id, int t)
{
    const struct mr_sim_topic *topic = &sim->topics[t];
    return !mr_sim_may_lose(topic) && !(topic->overruled >> id & 1) &&
           sim->brokers[id].process.replicas[t].state.record.leader_epoch >=
               topic->record->forced_epoch;
}

/* The promise starts afresh from the new leader's log. */
static void accept_loss(struct mr_sim_topic *topic)
{
    topic->overruled = ~0u;
    topic->committed_end = 0;
    topic->latest_offset = 0;
    memset(topic->read, 0, sizeof topic->read);
}

static bool agrees_below(const struct mr_sim_topic *topic, const struct mr_sim_log *log, int end)
{
    return !end || (log->end >= end && log->records[end - 1] == topic->committed[end - 1]);
}

static bool is_admitted(const struct mr_sim *sim, int id)
{
    return mr_id_equal(&mr_sim_stored(sim)->brokers[id].process_id,
                       &sim->brokers[id].process.self.process_id);
}

/* A little more than I2: it also holds for the last known, and for brokers that are down, unless
 * their disks have lost records. */
static void check_candidates(struct mr_sim *sim, int t)
{
    const struct mr_sim_topic *topic = &sim->topics[t];
    const struct mr_partition_info *record = topic->record;
    unsigned trusted = record->in_sync | record->eligible;
    for (int slot = 0; slot < record->replica_count && !mr_sim_may_lose(topic); slot++) {
        int id = record->replicas[slot];
        const struct mr_sim_log *log = &sim->brokers[id].logs[t];
        if (!((trusted | record->last_known) >> slot & 1) ||
            agrees_below(topic, log, topic->committed_end))
            continue;
        MR_REQUIRE(sim, log->is_lost && !(trusted >> slot & 1 && is_admitted(sim, id)),
                   "I2: broker %d may lead %s, but lacks some of its %d committed records", id,
                   topic->name, topic->committed_end);
    }
}

static void check_maximal_set(struct mr_sim *sim, int t)
{
    const struct mr_sim_topic *topic = &sim->topics[t];
    const struct mr_partition_info *record = topic->record;
    if (record->leader == MR_NO_BROKER)
        return;
    const struct mr_replica *state = &sim->brokers[record->leader].process.replicas[t].state;
    if (!mr_replica_leads(state) || state->record.leader_epoch != record->leader_epoch ||
        __builtin_popcount(state->record.in_sync) < state->record.min_in_sync)
        return;
    unsigned maximal = state->record.in_sync | (state->proposal ? state->proposal->in_sync : 0);
    unsigned missing = (record->in_sync | record->eligible) & ~maximal;
    MR_REQUIRE(sim, !missing, "I3: the leader of %s may commit without %s, which may be elected",
               topic->name, mr_sim_set_text(topic, missing).text);
}

static void commit(struct mr_sim *sim, int id, int t, const struct mr_replica *state)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    if (state->record.leader_epoch < topic->record->leader_epoch)
        MR_REACHED(sim, ZOMBIE_COMMIT);
    for (; topic->committed_end < state->high_watermark; topic->committed_end++) {
        uint8_t index = sim->brokers[id].logs[t].records[topic->committed_end];
        int copies = __builtin_popcount(topic->records[index].stored_on);
        MR_REQUIRE(sim,
                   copies >= state->record.min_in_sync ||
                       topic->records[index].epoch < topic->record->forced_epoch,
                   "I5: offset %d of %s is committed with %d of %d copies stored",
                   topic->committed_end, topic->name, copies, state->record.min_in_sync);
        topic->committed[topic->committed_end] = index;
    }
}

static void check_leader(struct mr_sim *sim, int id, int t, const struct mr_replica *state)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    int32_t epoch = state->record.leader_epoch;
    while (topic->leader_count <= (size_t)epoch)
        MR_PUSH(topic->leaders, topic->leader_count, 0);
    MR_REQUIRE(sim, !topic->leaders[epoch] || topic->leaders[epoch] == sim->nodes[id].process,
               "I1: a second process leads %s in epoch %d", topic->name, epoch);
    topic->leaders[epoch] = sim->nodes[id].process;
    check_maximal_set(sim, t);

    /* A client that asks for the latest offset all the time, and ignores older leaders. */
    if (epoch < topic->latest_epoch || !mr_sim_is_bound(sim, id, t))
        return;
    if (state->high_watermark < state->epoch_start_offset) {
        MR_REACHED(sim, NO_LATEST);
        return;
    }
    MR_REQUIRE(sim, state->high_watermark >= topic->latest_offset,
               "T4: the latest offset of %s goes back from %" PRId64 " to %" PRId64, topic->name,
               topic->latest_offset, state->high_watermark);
    topic->latest_epoch = epoch;
    topic->latest_offset = state->high_watermark;
}

void mr_sim_check_replica(struct mr_sim *sim, int id, int t)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    const struct mr_sim_log *log = &sim->brokers[id].logs[t];
    struct mr_sim_replica *replica = &sim->brokers[id].process.replicas[t];
    int mark = (int)replica->state.high_watermark;
    if (mark != replica->checked_high_watermark)
        MR_TRACE(sim, id, "%s: high watermark %d", topic->name, mark);
    MR_REQUIRE(sim, mark <= (topic->syncs ? log->durable_end : log->end),
               "I5: the high watermark of %s on broker %d is past what it has stored", topic->name,
               id);
    if (mr_sim_is_bound(sim, id, t)) {
        MR_REQUIRE(sim, mark >= replica->checked_high_watermark,
                   "I4: the high watermark of %s on broker %d goes back", topic->name, id);
        MR_REQUIRE(sim, agrees_below(topic, log, MR_MIN(mark, topic->committed_end)),
                   "I4: below its high watermark, broker %d differs from what %s has committed", id,
                   topic->name);
        if (mark > topic->committed_end)
            commit(sim, id, t, &replica->state);
        check_candidates(sim, t);
    }
    replica->checked_high_watermark = mark;
    if (mr_replica_leads(&replica->state))
        check_leader(sim, id, t, &replica->state);
}

static void check_sets(struct mr_sim *sim, const struct mr_sim_topic *topic,
                       const struct mr_partition_info *old)
{
    const struct mr_partition_info *record = topic->record;
    unsigned waiting = record->eligible | record->last_known;
    MR_REQUIRE(sim, !(record->in_sync & waiting) && !(record->eligible & record->last_known),
               "I6: the sets of %s overlap", topic->name);
    MR_REQUIRE(sim, !waiting || __builtin_popcount(record->in_sync) < record->min_in_sync,
               "I6: %s has enough replicas in sync, yet others are kept as candidates",
               topic->name);
    for (int slot = 0; slot < record->replica_count; slot++) {
        const struct mr_broker_info *broker = &mr_sim_stored(sim)->brokers[record->replicas[slot]];
        bool is_in_sync = record->in_sync >> slot & 1;
        MR_REQUIRE(sim, !is_in_sync || broker->is_live, "I6: fenced broker %d is in sync for %s",
                   broker->id, topic->name);
        MR_REQUIRE(sim, is_in_sync || broker->id != record->leader,
                   "I6: the leader of %s is not in sync", topic->name);
        MR_REQUIRE(sim,
                   !is_in_sync || old->in_sync >> slot & 1 || !broker->is_leaving ||
                       broker->id == record->leader,
                   "T5: leaving broker %d joins the in-sync set of %s", broker->id, topic->name);
    }
}

static void count_election(struct mr_sim *sim, const struct mr_partition_info *record,
                           const struct mr_partition_info *old)
{
    const struct mr_broker_info *brokers = mr_sim_stored(sim)->brokers;
    int slot = mr_partition_slot(record, record->leader);
    if (record->forced_epoch != old->forced_epoch)
        MR_REACHED(sim, FORCED);
    else if (old->in_sync >> slot & 1)
        MR_REACHED(sim, FROM_IN_SYNC);
    else if (old->eligible >> slot & 1)
        MR_REACHED(sim, FROM_ELIGIBLE);
    else
        MR_REACHED(sim, FROM_LAST_KNOWN);
    if (old->last_known >> slot & 1 && old->eligible)
        MR_REACHED(sim, AFTER_TIMEOUT);
    if (old->leader != MR_NO_BROKER && brokers[old->leader].is_live &&
        brokers[old->leader].is_leaving)
        MR_REACHED(sim, HANDED_OVER);
}

static void count_change(struct mr_sim *sim, int t, const struct mr_partition_info *old,
                         bool brokers_changed)
{
    const struct mr_partition_info *record = sim->topics[t].record;
    if (record->leader_epoch != old->leader_epoch) {
        if (record->leader != MR_NO_BROKER)
            count_election(sim, record, old);
    } else if (record->min_in_sync != old->min_in_sync) {
        if (old->eligible | old->last_known)
            MR_REACHED(sim, NEW_MINIMUM);
    } else if (record->in_sync & ~old->in_sync) {
        MR_REACHED(sim, JOINED);
    } else if (!brokers_changed && record->partition_epoch != old->partition_epoch) {
        sim->paths[record->in_sync == old->in_sync ? MR_PATH_REFUSED_PROPOSAL : MR_PATH_LAGGED]++;
    }
}

static void check_record(struct mr_sim *sim, int t, const struct mr_partition_info *old)
{
    struct mr_sim_topic *topic = &sim->topics[t];
    const struct mr_partition_info *record = topic->record;
    bool is_changed = record->leader_epoch != old->leader_epoch ||
                      record->min_in_sync != old->min_in_sync || record->in_sync != old->in_sync;
    MR_REQUIRE(sim,
               record->leader_epoch >= old->leader_epoch + (record->leader != old->leader) &&
                   record->partition_epoch >= old->partition_epoch + is_changed,
               "I1: %s changes without a newer epoch", topic->name);
    MR_REQUIRE(sim, !record->forced_epoch || topic->is_beyond_promise,
               "T9: a loss is accepted for %s unasked", topic->name);
    if (record->forced_epoch != old->forced_epoch)
        accept_loss(topic);
    check_sets(sim, topic, old);
    check_candidates(sim, t);
    check_maximal_set(sim, t);
    for (int slot = 0; slot < record->replica_count; slot++) {
        struct mr_sim_log *log = &sim->brokers[record->replicas[slot]].logs[t];
        if (record->in_sync >> slot & 1)
            topic->overruled &= ~(1u << record->replicas[slot]);
        if (log->is_lost && record->in_sync >> slot & 1 &&
            is_admitted(sim, record->replicas[slot])) {
            MR_REACHED(sim, REFILLED);
            log->is_lost = false;
        }
    }
}

/* Returns whether it has changed. */
static bool check_broker(struct mr_sim *sim, const struct mr_broker_info *broker,
                         const struct mr_broker_info *old)
{
    if (old && old->epoch == broker->epoch && old->is_live == broker->is_live &&
        old->is_leaving == broker->is_leaving)
        return false;
    MR_TRACE(sim, MR_SIM_ZOOKEEPER, "broker %d is %s in epoch %" PRId64, broker->id,
             !broker->is_live     ? "fenced"
             : broker->is_leaving ? "leaving"
                                  : "live",
             broker->epoch);
    if (!old || old->epoch == broker->epoch)
        return true;
    MR_REQUIRE(sim, broker->epoch > old->epoch, "I1: the epoch of broker %d falls", broker->id);
    const struct mr_partition_info *record = sim->topics[0].record;
    int slot = record ? mr_partition_slot(record, broker->id) : -1;
    if (slot >= 0 && record->eligible >> slot & 1 &&
        mr_id_equal(&sim->brokers[broker->id].process.clean_process_id, &old->process_id))
        MR_REACHED(sim, CLEAN_START);
    return true;
}

void mr_sim_check_image(struct mr_sim *sim, const struct mr_image *old)
{
    const struct mr_image *image = mr_sim_stored(sim);
    bool brokers_changed = false;
    for (size_t i = 0; i < image->broker_count; i++)
        brokers_changed |=
            check_broker(sim, &image->brokers[i], mr_image_broker(old, image->brokers[i].id));
    for (int t = 0; t < (int)image->topic_count; t++) {
        struct mr_sim_topic *topic = &sim->topics[t];
        const struct mr_partition_info *before = topic->record;
        const struct mr_partition_info *record = topic->record = image->topics[t]->partitions;
        topic->id = image->topics[t]->id;
        if (record != before)
            MR_TRACE(sim, MR_SIM_ZOOKEEPER,
                     "%s: partition epoch %d: leader %d in epoch %d, in sync %s of at least %d, "
                     "eligible %s, last known %s",
                     topic->name, record->partition_epoch, record->leader, record->leader_epoch,
                     mr_sim_set_text(topic, record->in_sync).text, record->min_in_sync,
                     mr_sim_set_text(topic, record->eligible).text,
                     mr_sim_set_text(topic, record->last_known).text);
        check_record(sim, t, before ? before : record);
        if (before)
            count_change(sim, t, before, brokers_changed);
    }
}

void mr_sim_check_minimums(struct mr_sim *sim)
{
    const struct mr_image *image = mr_sim_stored(sim);
    for (size_t t = 0; t < image->topic_count; t++) {
        const struct mr_topic_info *topic = image->topics[t];
        int minimum = *mr_settings_get(&topic->settings, "min.insync.replicas") - '0';
        MR_REQUIRE(sim,
                   topic->partitions->min_in_sync ==
                       MR_MIN(minimum, topic->partitions->replica_count),
                   "T7: the record of %s does not follow min.insync.replicas", topic->name);
    }
}
