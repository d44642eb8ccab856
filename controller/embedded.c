#include "controller/embedded.h"

#include <sys/socket.h>

#include "controller/file_store.h"
#include "controller/service.h"

struct mr_embedded {
    struct mr_file_store file;
    struct mr_loop *loop;
    struct mr_service *service;
    pthread_t thread;
};

static void *run(void *loop)
{
    mr_loop_run(loop);
    return NULL;
}

static void destroy(struct mr_embedded *embedded)
{
    mr_service_free(embedded->service);
    mr_loop_free(embedded->loop);
    free(embedded);
}

int mr_embedded_start(int dir_fd, bool may_create, int *broker_fd, struct mr_embedded **out,
                      struct mr_err *err)
{
    struct mr_embedded *embedded = MR_NEW(struct mr_embedded);
    embedded->loop = mr_loop_new(MR_TIMERS_COARSE);
    /* Nobody else can reach the socket, so the secret is empty. */
    embedded->service = mr_service_new(embedded->loop, &(struct mr_id){{0}}, 0, false);

    struct mr_buf log = {0};
    int fds[2], rc = mr_file_store_open(&embedded->file, dir_fd, may_create, &log, err);
    if (rc == MR_OK)
        rc = mr_service_lead(embedded->service, &embedded->file.store, MR_BYTES(log.data, log.len),
                             err);
    mr_buf_free(&log);
    if (rc == MR_OK && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) != 0)
        rc = mr_err_errno(err, "make a socket for the controller");
    if (rc != MR_OK) {
        destroy(embedded);
        return rc;
    }
    mr_service_adopt(embedded->service, fds[0]);
    embedded->thread = mr_thread_start("controller", run, embedded->loop);
    *broker_fd = fds[1];
    *out = embedded;
    return MR_OK;
}

void mr_embedded_stop(struct mr_embedded *embedded)
{
    if (!embedded)
        return;
    mr_loop_stop(embedded->loop);
    pthread_join(embedded->thread, NULL);
    destroy(embedded);
}
