#include "clients/cli/outlet.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "clients/cli/report.h"
#include "common/base/clock.h"

enum { COMMIT_DELAY_MS = 1000 };

static void plan_commit(struct mr_outlet *outlet)
{
    if (outlet->commits && outlet->commit_at_ms == INT64_MAX)
        outlet->commit_at_ms = mr_now_ms() + COMMIT_DELAY_MS;
}

static void write_out(struct mr_outlet *outlet)
{
    for (size_t sent = 0; sent < outlet->buf.len && outlet->failure.code == MR_OK;) {
        ssize_t wrote = write(STDOUT_FILENO, outlet->buf.data + sent, outlet->buf.len - sent);
        if (wrote >= 0) {
            sent += (size_t)wrote;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            outlet->reader_left = errno == EPIPE;
            mr_err_format_errno(&outlet->failure, "write to standard output");
        }
        plan_commit(outlet);
    }
    outlet->buf.len = 0;
}

/* What a file holds must outlast a crash, and what a pipe's reader left behind was never read. */
static bool may_commit(struct mr_outlet *outlet)
{
    outlet->commit_at_ms = INT64_MAX;
    if (!outlet->commits || outlet->failure.code != MR_OK)
        return false;
    struct pollfd output = {STDOUT_FILENO, 0, 0};
    int unread = 0;
    if (poll(&output, 1, 0) > 0 && (ioctl(STDOUT_FILENO, FIONREAD, &unread) != 0 || unread)) {
        outlet->reader_left = true;
        mr_err_format(&outlet->failure, MR_ERR_SYSTEM, "the reader of standard output has left");
    } else if (fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL && errno != EROFS) {
        mr_err_format_errno(&outlet->failure, "sync standard output");
    }
    return outlet->failure.code == MR_OK;
}

static void on_rebalance(void *context, enum mr_rebalance event,
                         MR_UNUSED const struct mr_offset *partitions, MR_UNUSED size_t count)
{
    struct mr_outlet *outlet = context;
    struct mr_err err;
    write_out(outlet);
    plan_commit(outlet);                /* A partition that starts at its end must stay there. */
    mr_consumer_wake(outlet->consumer); /* The wait that this interrupts knows of no such plan. */
    if (event == MR_LOST && outlet->commits)
        mr_complain("the group dropped this member, so some records may be read again");
    if (event == MR_REVOKED && may_commit(outlet) &&
        mr_consumer_commit(outlet->consumer, NULL, 0, &err) != MR_OK)
        mr_complain("%s; some records may be read again", err.message);
}

void mr_outlet_open(struct mr_outlet *outlet, mr_consumer *consumer, bool commits)
{
    *outlet = (struct mr_outlet){consumer, commits, .commit_at_ms = INT64_MAX};
    mr_consumer_on_rebalance(consumer, on_rebalance, outlet);
    /* To die inside a write would keep the partitions from the group until the session ends. */
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static int outcome(const struct mr_outlet *outlet, struct mr_err *err)
{
    if (outlet->failure.code != MR_OK)
        *err = outlet->failure;
    return outlet->failure.code;
}

int mr_outlet_flush(struct mr_outlet *outlet, struct mr_err *err)
{
    write_out(outlet);
    struct mr_err refusal;
    if (outlet->commit_at_ms != INT64_MAX && outlet->commit_at_ms <= mr_now_ms() &&
        may_commit(outlet) &&
        mr_consumer_commit_async(outlet->consumer, NULL, 0, &refusal) != MR_OK)
        mr_complain("%s", refusal.message);
    return outcome(outlet, err);
}

int mr_outlet_close(struct mr_outlet *outlet, struct mr_err *err)
{
    write_out(outlet);
    mr_buf_free(&outlet->buf);
    int rc = may_commit(outlet) ? mr_consumer_commit(outlet->consumer, NULL, 0, err) : MR_OK;
    outlet->commits = false;
    return rc == MR_OK ? outcome(outlet, err) : mr_err_wrap(err, "some records will be read again");
}
