#include "broker/api/fetch_session.h"

#include "broker/replica/inbox.h"

/* Past this many partitions in a loop's sessions, some 70 MB, clients do without. A name that
 * is longer than any topic's would take far more. */
enum { MAX_ENTRIES = 250000, MAX_NAME_BYTES = 249, UNTOLD = -2 };

struct subject {
    Mr__FetchTopic asked; /* Only its name and id. */
    struct entry *entries;
    UT_hash_handle hh;
    char key[]; /* The id, and then the name. */
};

/* Between fetches it is watched, or due, or both. */
struct entry {
    struct mr_fetch_session *session;
    Mr__FetchPartition asked;
    struct subject *subject;
    int64_t told_high_watermark, told_stable_offset, told_start_offset;
    struct mr_watch watch; /* Has a partition while it runs. */
    struct mr_inbox_item due;
    bool is_gathered;
    UT_hash_handle hh;
};

struct mr_fetch_session {
    struct mr_worker *worker;
    int32_t id, next_epoch;
    int64_t image_version;
    struct subject *subjects;
    struct mr_inbox *due;
    bool is_closed;

    /* Of the fetch under way: */
    struct mr_request *req;
    struct mr_fetch_part *parts;
    size_t part_count;
    struct mr_timer deadline;
    void (*on_woken)(void *context); /* NULL unless it waits. */
    void *context;
};

static void on_fired(struct mr_watch *watch)
{
    struct entry *entry = MR_CONTAINER(watch, struct entry, watch);
    mr_inbox_put(entry->session->due, &entry->due);
}

static void rest(struct entry *entry)
{
    if (entry->watch.partition)
        mr_watch_stop(&entry->watch);
    entry->watch.partition = NULL;
    mr_inbox_remove(entry->session->due, &entry->due);
}

static void make_due(struct entry *entry)
{
    rest(entry);
    mr_inbox_put(entry->session->due, &entry->due);
}

static struct entry *entry_of(const struct mr_fetch_part *part)
{
    return MR_CONTAINER(part->in, struct entry, asked);
}

static void watch(const struct mr_fetch_part *part)
{
    struct entry *entry = entry_of(part);
    rest(entry);
    entry->watch = mr_fetch_part_watch(part);
    entry->watch.fire = on_fired;
    mr_watch_start(&entry->watch);
}

static struct subject *find_subject(struct mr_fetch_session *session, const char *name,
                                    ProtobufCBinaryData topic_id, bool may_add)
{
    struct mr_id id = mr_id_from(topic_id);
    size_t len = sizeof id + strlen(name);
    struct subject *found, *fresh = mr_calloc(1, sizeof *fresh + len + 1);
    memcpy(mempcpy(fresh->key, &id, sizeof id), name, len - sizeof id);
    HASH_FIND(hh, session->subjects, fresh->key, len, found);
    if (found || !may_add) {
        free(fresh);
        return found;
    }
    fresh->asked.name = fresh->key + sizeof id;
    if (mr_id_is_set(&id))
        fresh->asked.topic_id = (ProtobufCBinaryData){sizeof id, (uint8_t *)fresh->key};
    HASH_ADD_KEYPTR(hh, session->subjects, fresh->key, len, fresh);
    return fresh;
}

static struct entry *find_entry(const struct subject *subject, int32_t index)
{
    struct entry *entry;
    HASH_FIND(hh, subject->entries, &index, sizeof index, entry);
    return entry;
}

static void remove_entry(struct entry *entry)
{
    rest(entry);
    entry->session->worker->fetch_entry_count--;
    HASH_DELETE(hh, entry->subject->entries, entry);
    free(entry);
}

static void remove_subject(struct mr_fetch_session *session, struct subject *subject)
{
    for (struct entry *entry = subject->entries, *next; entry; entry = next) {
        next = entry->hh.next;
        remove_entry(entry);
    }
    HASH_DELETE(hh, session->subjects, subject);
    free(subject);
}

static void ask(struct mr_fetch_session *session, const Mr__FetchTopic *topic)
{
    struct subject *subject =
        find_subject(session, topic->name, topic->topic_id, topic->n_partitions);
    for (size_t i = 0; i < topic->n_partitions; i++) {
        struct entry *entry = find_entry(subject, topic->partitions[i]->index);
        bool is_new = !entry;
        if (is_new) {
            entry = MR_NEW(struct entry);
            *entry = (struct entry){session, *topic->partitions[i], subject,
                                    .told_high_watermark = UNTOLD};
            HASH_ADD(hh, subject->entries, asked.index, sizeof entry->asked.index, entry);
            session->worker->fetch_entry_count++;
        }
        entry->asked = *topic->partitions[i];
        if (is_new || entry->watch.partition) /* Otherwise it keeps its place in the queue. */
            make_due(entry);
    }
}

static void forget(struct mr_fetch_session *session, const Mr__ForgottenTopic *topic)
{
    struct subject *subject = find_subject(session, topic->name, topic->topic_id, false);
    for (size_t i = 0; subject && i < topic->n_partitions; i++) {
        struct entry *entry = find_entry(subject, topic->partitions[i]);
        if (entry)
            remove_entry(entry);
    }
    if (subject && !subject->entries)
        remove_subject(session, subject);
}

static void wake(struct mr_fetch_session *session)
{
    void (*on_woken)(void *context) = session->on_woken;
    session->on_woken = NULL;
    mr_timer_stop(&session->deadline);
    session->req->on_abandoned = NULL;
    on_woken(session->context);
}

static void on_due(void *owner)
{
    struct mr_fetch_session *session = owner;
    if (session->on_woken && !mr_inbox_is_empty(session->due))
        wake(session);
}

static void on_deadline(struct mr_timer *timer)
{
    wake(MR_CONTAINER(timer, struct mr_fetch_session, deadline));
}

static void on_abandoned(struct mr_request *req)
{
    wake(req->state);
}

static struct mr_fetch_session *open_session(struct mr_worker *worker)
{
    struct mr_fetch_session *session = MR_NEW(struct mr_fetch_session);
    session->worker = worker;
    session->id = 1 + (mr_load32(mr_id_random().bytes) & INT32_MAX / 2);
    session->due = mr_inbox_new(worker->loop, on_due, session);
    mr_timer_init(&session->deadline, worker->loop, on_deadline);
    return session;
}

void mr_fetch_session_close(struct mr_fetch_session *session)
{
    if (!session)
        return;
    session->is_closed = true;
    if (session->req)
        return;
    for (struct subject *subject = session->subjects, *next; subject; subject = next) {
        next = subject->hh.next;
        remove_subject(session, subject);
    }
    mr_inbox_free(session->due);
    free(session->parts);
    free(session);
}

int mr_fetch_session_begin(struct mr_request *req, const Mr__FetchRequest *in,
                           struct mr_fetch_session **out)
{
    struct mr_worker *worker = mr_worker_of(req);
    struct mr_fetch_session **own = &mr_caller_of(req)->fetch_session, *session = *own;
    bool is_named = session && session->id == in->session_id, goes_on = in->session_epoch > 0;
    size_t count = worker->fetch_entry_count;
    for (size_t t = 0; t < in->n_topics; t++)
        count += strlen(in->topics[t]->name) > MAX_NAME_BYTES ? MAX_ENTRIES + 1
                                                              : in->topics[t]->n_partitions;
    *out = NULL;
    if (goes_on && is_named && (session->req || in->session_epoch != session->next_epoch))
        return MR_ERR_INVALID_FETCH_SESSION_EPOCH;
    if (in->session_epoch == 0 || (is_named && (!goes_on || count > MAX_ENTRIES))) {
        mr_fetch_session_close(session);
        *own = in->session_epoch == 0 && count <= MAX_ENTRIES ? open_session(worker) : NULL;
        session = *own;
        is_named = session;
    }
    if (!is_named)
        return goes_on ? MR_ERR_FETCH_SESSION_ID_NOT_FOUND : MR_OK;

    for (size_t t = 0; t < in->n_topics; t++)
        ask(session, in->topics[t]);
    for (size_t t = 0; goes_on && t < in->n_forgotten_topics; t++)
        forget(session, in->forgotten_topics[t]);
    session->next_epoch = in->session_epoch == INT32_MAX ? 1 : in->session_epoch + 1;
    session->req = req;
    *out = session;
    return MR_OK;
}

struct mr_fetch_part *mr_fetch_session_gather(struct mr_fetch_session *session, size_t *count)
{
    /* No watch tells that a follower has dropped out of sync, or that a better one is there. */
    int64_t version = mr_worker_view(session->worker)->image->version;
    for (struct subject *subject = session->subjects; subject && version != session->image_version;
         subject = subject->hh.next)
        for (struct entry *entry = subject->entries; entry; entry = entry->hh.next)
            if (entry->watch.partition)
                make_due(entry);
    session->image_version = version;

    for (struct mr_inbox_item *item; (item = mr_inbox_take(session->due));) {
        struct entry *entry = MR_CONTAINER(item, struct entry, due);
        rest(entry);
        if (entry->is_gathered)
            continue;
        entry->is_gathered = true;
        Mr__FetchedPartition *out = MR_MESSAGE(&session->req->arena, fetched_partition);
        out->index = entry->asked.index;
        MR_PUSH(session->parts, session->part_count,
                (struct mr_fetch_part){&entry->subject->asked, &entry->asked, .out = out});
    }
    *count = session->part_count;
    return session->parts;
}

void mr_fetch_session_wait(struct mr_fetch_session *session, int64_t timeout_ms,
                           void (*done)(void *context), void *context)
{
    for (size_t i = 0; i < session->part_count; i++)
        if (!entry_of(&session->parts[i])->watch.partition)
            watch(&session->parts[i]);
    session->on_woken = done;
    session->context = context;
    session->req->state = session;
    session->req->on_abandoned = on_abandoned;
    mr_timer_start(&session->deadline, MR_MAX(timeout_ms, 0));
}

static bool take_news(const struct mr_fetch_part *part)
{
    struct entry *entry = entry_of(part);
    const Mr__FetchedPartition *out = part->out;
    bool has_news = out->records || out->error || out->preferred_read_replica != MR_NO_BROKER ||
                    out->high_watermark != entry->told_high_watermark ||
                    out->last_stable_offset != entry->told_stable_offset ||
                    out->log_start_offset != entry->told_start_offset;
    entry->told_high_watermark = out->high_watermark;
    entry->told_stable_offset = out->last_stable_offset;
    entry->told_start_offset = out->log_start_offset;
    return has_news;
}

static void list_news(struct mr_fetch_session *session, Mr__FetchResponse *out)
{
    struct mr_arena *arena = &session->req->arena;
    Mr__FetchedPartition **next = MR_ARENA_NEW(arena, Mr__FetchedPartition *, session->part_count);
    const Mr__FetchTopic *asked = NULL;
    out->session_id = session->id;
    out->topics = MR_ARENA_NEW(arena, Mr__FetchedTopic *, session->part_count);
    for (const struct mr_fetch_part *part = session->parts;
         part < session->parts + session->part_count; part++) {
        if (!take_news(part))
            continue;
        if (part->topic != asked) {
            Mr__FetchedTopic *topic = out->topics[out->n_topics++] =
                MR_MESSAGE(arena, fetched_topic);
            asked = part->topic;
            topic->name = mr_arena_strdup(arena, asked->name);
            if (asked->topic_id.len)
                topic->topic_id = mr_binary_copy(arena, &asked->topic_id);
            topic->partitions = next;
        }
        *next++ = part->out;
        out->topics[out->n_topics - 1]->n_partitions++;
    }
}

/* Those that were served go to the back of the queue, so that a full response starves none. */
void mr_fetch_session_end(struct mr_fetch_session *session)
{
    list_news(session, session->req->out);
    for (int served = 0; !session->is_closed && session->req->session && served < 2; served++) {
        for (const struct mr_fetch_part *part = session->parts;
             part < session->parts + session->part_count; part++) {
            entry_of(part)->is_gathered = false;
            if ((part->out->records != NULL) != served)
                continue;
            if (part->out->error || part->range.len || part->range.more_follow)
                make_due(entry_of(part));
            else
                watch(part);
        }
    }
    session->part_count = 0;
    session->req = NULL;
    if (session->is_closed)
        mr_fetch_session_close(session);
}
