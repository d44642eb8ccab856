#include "broker/log/identity.h"

#include "common/base/file.h"
#include "common/base/options.h"
#include "common/base/properties.h"

#define FORMAT "1"

static int read_line(void *context, const char *key, const char *value, struct mr_err *err)
{
    struct mr_identity *identity = context;
    int64_t number;
    if (strcmp(key, "format") == 0 && strcmp(value, FORMAT) != 0)
        return mr_err_set(err, MR_ERR_INVALID_CONFIG,
                          "the data has format %s, which needs a newer Millrace", value);
    if (strcmp(key, "broker.id") == 0 && mr_parse_int(value, 0, INT32_MAX, &number))
        identity->broker_id = (int32_t)number;
    else if (strcmp(key, "cluster.id") == 0)
        mr_id_parse(value, &identity->cluster_id);
    else if (strcmp(key, "disk.id") == 0)
        mr_id_parse(value, &identity->disk_id);
    else if (strcmp(key, "standalone") == 0)
        identity->is_standalone = strcmp(value, "true") == 0;
    return MR_OK;
}

int mr_identity_load(const char *dir, struct mr_identity *identity, struct mr_err *err)
{
    struct mr_arena arena = {0};
    *identity = (struct mr_identity){.broker_id = -1};
    int rc = mr_properties_read(mr_arena_printf(&arena, "%s/" MR_IDENTITY_FILE, dir), &arena,
                                read_line, identity, err);
    if (rc == MR_OK && (identity->broker_id < 0 || !mr_id_is_set(&identity->cluster_id) ||
                        !mr_id_is_set(&identity->disk_id)))
        rc = mr_err_set(err, MR_ERR_INVALID_CONFIG,
                        "the file \"" MR_IDENTITY_FILE "\" is damaged; restore it from a backup");
    mr_arena_free(&arena);
    return rc;
}

int mr_identity_store(int dir_fd, const struct mr_identity *identity, struct mr_err *err)
{
    struct mr_arena arena = {0};
    const char *text = mr_arena_printf(
        &arena,
        "format=" FORMAT "\nbroker.id=%" PRId32 "\ncluster.id=%s\ndisk.id=%s\nstandalone=%s\n",
        identity->broker_id, mr_id_text(&identity->cluster_id).text,
        mr_id_text(&identity->disk_id).text, identity->is_standalone ? "true" : "false");
    int rc = mr_file_replace(dir_fd, MR_IDENTITY_FILE, text, strlen(text), err);
    mr_arena_free(&arena);
    return rc;
}
