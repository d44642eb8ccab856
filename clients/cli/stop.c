#include "clients/cli/stop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "clients/cli/report.h"
#include "common/base/thread.h"

void mr_die_of(int signal_number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal_number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    raise(signal_number);
    _Exit(128 + signal_number); /* The parent made us ignore it. */
}

static void *watch(void *argument)
{
    struct mr_stop *stop = argument;
    struct pollfd fds[] = {{stop->finished_fd, POLLIN, 0},
                           {stop->signal_fd, POLLIN, 0},
                           {stop->watch_output ? STDOUT_FILENO : -1, 0, 0}};
    struct signalfd_siginfo info;
    poll(fds, MR_COUNT(fds), -1);
    if (fds[0].revents)
        return NULL;
    stop->signal = read(stop->signal_fd, &info, sizeof info) > 0 ? (int)info.ssi_signo : SIGPIPE;
    eventfd_write(stop->stopped_fd, 1);
    if (stop->wake)
        stop->wake(stop->target);
    if (poll(fds, 1, stop->grace_ms) == 0) {
        if (stop->overdue)
            mr_complain("%s", stop->overdue);
        mr_die_of(stop->signal);
    }
    return NULL;
}

int mr_stop_watch(struct mr_stop *stop, struct mr_err *err)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < MR_COUNT(signals); i++) {
        struct sigaction inherited; /* What nohup or a shell's "&" ignores must stay ignored. */
        if (sigaction(signals[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaddset(&set, signals[i]);
    }
    stop->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    stop->stopped_fd = eventfd(0, EFD_CLOEXEC);
    stop->finished_fd = eventfd(0, EFD_CLOEXEC);
    if (stop->signal_fd < 0 || stop->stopped_fd < 0 || stop->finished_fd < 0)
        return mr_err_errno(err, "watch for signals");
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    stop->thread = mr_thread_start("signals", watch, stop);
    return MR_OK;
}

int mr_stop_finish(struct mr_stop *stop)
{
    eventfd_write(stop->finished_fd, 1);
    pthread_join(stop->thread, NULL);
    close(stop->signal_fd);
    close(stop->stopped_fd);
    close(stop->finished_fd);
    return stop->signal;
}
