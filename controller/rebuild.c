#include "controller/rebuild.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/say.h"
#include "common/metadata/change.h"
#include "common/metadata/copy.h"
#include "common/zk/nodes.h"
#include "controller/zk_log.h"

/* More changes than a copy can have missed. Versions become broker epochs, and those the upper half
 * of producer ids, so like the other epochs they must fit in 31 bits. */
enum { LEAP = 1000000 };

struct rebuild {
    struct mr_loop *loop;
    struct mr_buf snapshot;
    bool may_be_written; /* The thread's. */
    struct mr_err outcome;
};

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Replaces *newest, which may be NULL, if the path has a newer copy. */
static int consider(const char *path, const struct mr_image **newest, struct mr_err *err)
{
    struct mr_arena arena = {0};
    const struct mr_image *image;
    int rc = mr_copy_load(
        AT_FDCWD, is_directory(path) ? mr_arena_printf(&arena, "%s/" MR_COPY_FILE, path) : path,
        &image, err);
    mr_arena_free(&arena);
    if (rc != MR_OK)
        return mr_err_set(err, rc,
                          "%s; give only data directories of the cluster's brokers, or whole "
                          "copies of their " MR_COPY_FILE " files",
                          err->message);
    mr_info("%s has version %" PRId64 " of cluster %s", path, image->version,
            mr_id_text(&image->cluster_id).text);
    if (*newest && !mr_id_equal(&image->cluster_id, &(*newest)->cluster_id))
        rc = mr_err_set(err, MR_ERR_INCONSISTENT_CLUSTER_ID,
                        "%s belongs to another cluster than the paths before it; leave one out",
                        path);
    bool is_newer = !*newest || image->version > (*newest)->version;
    mr_image_release(is_newer ? *newest : image);
    if (is_newer)
        *newest = image;
    return rc;
}

/* A log's directory is named TOPIC-ID-PARTITION. */
static bool is_stray(const struct mr_image *image, const char *name)
{
    struct mr_id_text text;
    struct mr_id id;
    int64_t index;
    size_t len = sizeof text.text - 1;
    snprintf(text.text, sizeof text.text, "%s", name);
    if (!mr_id_parse(text.text, &id) || name[len] != '-' ||
        !mr_parse_int(name + len + 1, 0, INT32_MAX, &index) || mr_image_was_deleted(image, &id))
        return false;
    ptrdiff_t at = mr_image_find_topic_id(image, &id);
    return at < 0 || index >= image->topics[at]->partition_count;
}

static int report_strays(const struct mr_image *image, const char *data_dir, struct mr_err *err)
{
    struct mr_arena arena = {0};
    const char *logs = mr_arena_printf(&arena, "%s/logs", data_dir);
    char **names;
    size_t count = 0;
    int rc = mr_dir_list(AT_FDCWD, logs, &arena, &names, &count, err);
    for (size_t i = 0; i < count; i++)
        if (is_stray(image, names[i]))
            mr_warn("%s/%s is in none of the copies, so it will be kept but not served", logs,
                    names[i]);
    mr_arena_free(&arena);
    return rc;
}

/* The copy may be out of date, so no replica is trusted: the last known compare their logs. Those
 * are the ones that the copy calls complete, if any write since must have reached one of them.
 * The rest stay out when they can, since a higher epoch there may be an abandoned branch. */
static bool distrust(struct mr_partition_info *partition)
{
    if (MR_MAX(partition->leader_epoch, partition->partition_epoch) > INT32_MAX - 2 * LEAP)
        return false;
    uint16_t complete = partition->in_sync | partition->eligible | partition->last_known;
    if (complete &&
        __builtin_popcount(complete) + partition->min_in_sync <= partition->replica_count)
        complete = (uint16_t)((1 << partition->replica_count) - 1);
    partition->last_known = complete;
    partition->in_sync = partition->eligible = 0;
    partition->is_rebuilt = true;
    partition->leader = MR_NO_BROKER;
    partition->leader_epoch += LEAP;
    partition->partition_epoch += LEAP;
    return true;
}

static int leap_ahead(struct mr_image *image, struct mr_err *err)
{
    bool has_room = image->version <= INT32_MAX - 2 * LEAP;
    image->version += LEAP;
    for (size_t i = 0; i < image->broker_count; i++)
        image->brokers[i].is_live = image->brokers[i].is_leaving = false;
    for (size_t i = 0; i < image->topic_count; i++)
        for (int32_t p = 0; p < image->topics[i]->partition_count; p++)
            has_room &= distrust(&image->topics[i]->partitions[p]);
    return has_room ? MR_OK
                    : mr_err_set(err, MR_ERR_INVALID_ARGUMENT,
                                 "the cluster's epochs are too high to be raised again");
}

static int reconcile(struct mr_zk *zk, void *owner)
{
    struct rebuild *rebuild = owner;
    int rc = mr_zk_prepare(zk);
    if (rc == ZOK)
        rc = mr_zk_log_found(zk, MR_BYTES(rebuild->snapshot.data, rebuild->snapshot.len),
                             &rebuild->may_be_written);
    /* A controller that leads over the empty log reads it again once it has lost its post. */
    if (rc != ZOK)
        return rc;
    rc = mr_zk_multi(zk, &(struct mr_zk_op){MR_ZK_DELETE, MR_ZK_CONTROLLER, .version = -1}, 1);
    if (rc != ZOK && rc != ZNONODE)
        return rc;
    mr_zk_notify(zk);
    return ZOK;
}

static void end_with(void *owner, const struct mr_err *err)
{
    struct rebuild *rebuild = owner;
    rebuild->outcome = *err;
    mr_loop_stop(rebuild->loop);
}

static void on_written(void *owner)
{
    end_with(owner, &(struct mr_err){0});
}

static int store(const struct mr_controller_config *config, struct mr_loop *loop,
                 const struct mr_image *image, struct mr_err *err)
{
    struct rebuild rebuild = {
        loop, .outcome = {MR_ERR_TIMED_OUT, "interrupted, with all or nothing written"}};
    mr_image_pack(image, &rebuild.snapshot);
    struct mr_zk *zk = mr_zk_start(&(struct mr_zk_config){.settings = config->zookeeper,
                                                          .loop = loop,
                                                          .owner = &rebuild,
                                                          .reconcile = reconcile,
                                                          .on_news = on_written,
                                                          .on_failed = end_with});
    mr_program_run(loop);
    mr_zk_stop(zk);
    mr_buf_free(&rebuild.snapshot);
    return (*err = rebuild.outcome).code;
}

int mr_rebuild(const struct mr_controller_config *config, struct mr_loop *loop,
               const struct mr_words *paths, struct mr_err *err)
{
    const struct mr_image *image = NULL;
    int rc = consider(paths->items[0], &image, err);
    for (size_t i = 1; rc == MR_OK && i < paths->count; i++)
        rc = consider(paths->items[i], &image, err);
    for (size_t i = 0; rc == MR_OK && i < paths->count; i++)
        if (is_directory(paths->items[i]))
            rc = report_strays(image, paths->items[i], err);
    if (rc == MR_OK && (rc = leap_ahead((struct mr_image *)image, err)) == MR_OK &&
        (rc = store(config, loop, image, err)) == MR_OK)
        mr_info("rebuilt the metadata of %zu brokers, %zu topics and %" PRId64
                " partitions; start the brokers, and then the controllers",
                image->broker_count, image->topic_count, image->partition_count);
    mr_image_release(image);
    return rc;
}
