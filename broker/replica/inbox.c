#include "broker/replica/inbox.h"

struct mr_inbox {
    struct mr_loop *loop;
    void (*on_news)(void *owner); /* NULL once freed, until the task that is posted has run. */
    void *owner;
    struct mr_task task;
    pthread_mutex_t lock;
    TAILQ_HEAD(, mr_inbox_item) items;
    bool is_posted;
};

static void announce(struct mr_task *task)
{
    struct mr_inbox *inbox = MR_CONTAINER(task, struct mr_inbox, task);
    pthread_mutex_lock(&inbox->lock);
    inbox->is_posted = false;
    pthread_mutex_unlock(&inbox->lock);
    if (inbox->on_news)
        inbox->on_news(inbox->owner);
    else
        free(inbox);
}

struct mr_inbox *mr_inbox_new(struct mr_loop *loop, void (*on_news)(void *owner), void *owner)
{
    struct mr_inbox *inbox = MR_NEW(struct mr_inbox);
    *inbox = (struct mr_inbox){loop, on_news, owner, .task.run = announce};
    pthread_mutex_init(&inbox->lock, NULL);
    TAILQ_INIT(&inbox->items);
    return inbox;
}

void mr_inbox_free(struct mr_inbox *inbox)
{
    inbox->on_news = NULL;
    if (!inbox->is_posted)
        free(inbox);
}

void mr_inbox_put(struct mr_inbox *inbox, struct mr_inbox_item *item)
{
    pthread_mutex_lock(&inbox->lock);
    MR_ASSERT(!item->is_in);
    item->is_in = true;
    TAILQ_INSERT_TAIL(&inbox->items, item, link);
    if (!inbox->is_posted)
        mr_loop_post(inbox->loop, &inbox->task);
    inbox->is_posted = true;
    pthread_mutex_unlock(&inbox->lock);
}

void mr_inbox_remove(struct mr_inbox *inbox, struct mr_inbox_item *item)
{
    pthread_mutex_lock(&inbox->lock);
    if (item->is_in)
        TAILQ_REMOVE(&inbox->items, item, link);
    item->is_in = false;
    pthread_mutex_unlock(&inbox->lock);
}

static struct mr_inbox_item *first(struct mr_inbox *inbox)
{
    pthread_mutex_lock(&inbox->lock);
    struct mr_inbox_item *item = TAILQ_FIRST(&inbox->items);
    pthread_mutex_unlock(&inbox->lock);
    return item;
}

struct mr_inbox_item *mr_inbox_take(struct mr_inbox *inbox)
{
    struct mr_inbox_item *item = first(inbox);
    if (item)
        mr_inbox_remove(inbox, item);
    return item;
}

bool mr_inbox_is_empty(struct mr_inbox *inbox)
{
    return !first(inbox);
}
